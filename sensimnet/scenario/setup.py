"""One point of a sweep, built and checked: its world, its network and its run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np

from sensimnet.core.aliases import Fields, Names, Texts
from sensimnet.core.arrays import IntArray
from sensimnet.core.by_name import find_name, spread_all
from sensimnet.core.errors import InputError, listed
from sensimnet.core.installation import Installation
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.core.sending import Rule
from sensimnet.core.streams import Streams
from sensimnet.data.rows import Rows
from sensimnet.data.world import World
from sensimnet.network import Deployment
from sensimnet.network.supply import BATTERY_CELLS, DEFAULT_CELL
from sensimnet.rules.devices import Device, ZigbeeDevice
from sensimnet.scenario.aims import (
    budget_values,
    check_model,
    has_timed_plan,
    learning_readings,
    run_rounds,
    whole_rounds,
)
from sensimnet.scenario.loading import Loaded
from sensimnet.scenario.log import read_rows
from sensimnet.scenario.network import Site, build_site, radio_keys
from sensimnet.scenario.objects import as_text
from sensimnet.scenario.schema import TIMED_POLICIES, RunKeys, Scenario
from sensimnet.scenario.schema.network import FAULT_KEYS
from sensimnet.scenario.values import MAX_REPLICAS, any_of, spread_key
from sensimnet.scenario.world import (
    BuiltWorld,
    build_world,
    has_time,
    round_period_s,
    units_of,
)
from sensimnet.simulation import Fault, Run, pick_engine

_SMALL_NETWORK_NODES = 100


@dataclass(frozen=True, eq=False)
class Setup:
    """All of a scenario but what competes in it."""

    sweep: Fields
    scenario: Scenario
    rows: Rows | None
    built: BuiltWorld
    timed: bool  # Some plan may skip rounds, so every plan meets consecutive rows.
    site: Site
    model: LinearModel | None
    min_replicas: IntArray
    max_replicas: IntArray
    heartbeat: IntArray  # By sensor, the most rounds of silence, or 0 where none is given.
    run: Run

    @property
    def world(self) -> World:
        return self.built.world

    @cached_property
    def units(self) -> Texts:
        """The unit of each sensor and target that has one: as given, or else as in the log."""
        return units_of(self.scenario, self.rows, self.world.moments)

    @property
    def devices(self) -> tuple[Device | None, ...]:
        """Each sensor's stock device, or None on a custom node."""
        return tuple(sensor.device for sensor in self.site.spec.sensors)

    def on_devices(self, rules: Sequence[Rule], where: str) -> tuple[Rule, ...]:
        """Return a user's rules as the sensors' devices run them, or refuse what one cannot do."""
        pairs = zip(self.devices, rules, strict=True)
        return tuple(device.given(rule, where) if device else rule for device, rule in pairs)

    @property
    def engine(self) -> str:
        """The engine that runs it."""
        return pick_engine(self.deployment(0), self.run)

    def streams(self, repeat: int) -> Streams:
        return Streams(self.scenario.run.seed, repeat)

    def deployment(self, repeat: int) -> Deployment:
        """Return one repeat's network, which all its cells share."""
        small = len(self.site.spec.nodes) <= _SMALL_NETWORK_NODES
        return (_small_network if small else _large_network)(self.site, self.streams(repeat))


def set_up(
    loaded: Loaded,
    needs_time: Callable[[Scenario], bool],
    installed: Installation | None = None,
) -> Iterator[Setup]:
    """Build each point of the sweep. Points share the rows and the worlds that they can.

    If any point `needs_time`, all of them meet consecutive rows, so that they can be compared.
    """
    read: dict[str, Rows | None] = {}
    points = []
    for point in loaded.points:
        rows_key = repr((point.scenario.data, point.scenario.sensors.names))
        if rows_key not in read:
            read[rows_key] = read_rows(point.scenario)
        points.append((point.sweep, _with_defaults(point.scenario, read[rows_key]), rows_key))
    timed = any(needs_time(scenario) for _, scenario, _ in points)
    worlds: dict[str, BuiltWorld] = {}
    for sweep, scenario, rows_key in points:
        rows = read[rows_key]
        noisy = scenario.data.noise_included
        world_key = repr((rows_key, scenario.run.seed, noisy and scenario.sensors))
        if world_key not in worlds:
            worlds[world_key] = build_world(scenario, rows, timed)
        built = worlds[world_key]
        check_model(scenario, built.world)
        moments = built.world.moments
        site = build_site(scenario, built, rows, installed)
        faults = tuple(_faults(scenario, site))
        yield Setup(
            sweep,
            scenario,
            rows,
            built,
            timed,
            site,
            _model(scenario, moments) or built.model,
            *_replica_range(scenario, site, moments.names, timed and noisy),
            _heartbeat(scenario, moments.names),
            Run(run_rounds(scenario), scenario.run.engine, faults),
        )


def _timed_policies(scenario: Scenario) -> list[str]:
    """Return the timed policies that the scenario's devices can follow, and its budget can use."""
    refused = ZigbeeDevice.refused_policies if "zigbee" in any_of(scenario.nodes.device) else ()
    timed = [*TIMED_POLICIES, "batched"] if scenario.budget.delay_s else TIMED_POLICIES
    return [name for name in timed if name not in refused]


def _with_defaults(scenario: Scenario, rows: Rows | None) -> Scenario:
    """Fill in the keys of `[run]` whose defaults depend on the rows and the budget."""
    data = scenario.data
    budget = scenario.budget
    kind = budget_values(scenario)[0]
    defaults: Fields = {}
    if rows:
        if rows.step_s:
            defaults["period_s"] = float(round_period_s(rows.step_s))
        in_time = data.split != "random" and has_time(rows)
    else:
        in_time = bool(data.synthetic and data.synthetic.persistence)
    if kind == "frames" or (in_time and (budget.match or budget.within or budget.delay_s)):
        defaults["policies"] = _timed_policies(scenario)
    elif in_time and "as-logged" in scenario.plans and kind not in (None, "replicas"):
        defaults["policies"] = [*_timed_policies(scenario), "optimal"]
    run = RunKeys(**defaults | scenario.run.model_dump(exclude_unset=True))
    return scenario.model_copy(update={"run": run})


# A network's tables grow with the square of its nodes, so few large ones are remembered.
_small_network = lru_cache(maxsize=256)(Site.deploy)
_large_network = lru_cache(maxsize=2)(Site.deploy)


def _model(scenario: Scenario, moments: Moments) -> LinearModel | None:
    if scenario.model is None or scenario.model.coefficients is None:
        return None
    if len(moments.target_names) > 1:
        raise InputError(
            f"[model] gives the coefficients of one target, and data.targets has "
            f"{len(moments.target_names)}. Remove [model], or name one target in data.target."
        )
    coefficients = spread_all(scenario.model.coefficients, moments.names, "model.coefficients")
    return LinearModel(np.array(coefficients), scenario.model.intercept or 0.0)


def _replica_range(
    scenario: Scenario, site: Site, names: Sequence[str], as_logged: bool
) -> tuple[IntArray, IntArray]:
    """A log that is replayed `as_logged` has one reading a round, and so has a stock device."""
    cap = [1 if as_logged or sensor.device else MAX_REPLICAS for sensor in site.spec.sensors]
    fewest = np.array(spread_key(scenario.sensors, "sensors.min_replicas", names))
    most = np.array(spread_key(scenario.sensors, "sensors.max_replicas", names))
    if crossed := listed(compress(names, fewest > most)):
        raise InputError(
            f"sensors.min_replicas is above sensors.max_replicas for {crossed}. "
            "Lower the one or raise the other."
        )
    return np.minimum(fewest, cap), np.minimum(most, cap)


def _heartbeat(scenario: Scenario, names: Names) -> IntArray:
    key = "sensors.heartbeat_s"
    return np.array(
        [
            whole_rounds(scenario.run.period_s, each, key)
            for each in spread_key(scenario.sensors, key, names)
        ]
    )


def _faults(scenario: Scenario, site: Site) -> Iterator[Fault]:
    nodes = [node.name for node in site.spec.nodes]
    sensors = [sensor.name for sensor in site.spec.sensors]
    for number, typed in enumerate(scenario.faults, start=1):
        key = f"faults[{number}]"
        for name in FAULT_KEYS[typed.kind]:
            if getattr(typed, name) is None:
                raise InputError(f'{key}.{name} is missing. A "{typed.kind}" fault needs it.')
        if typed.end_s is not None and typed.end_s <= typed.start_s:
            raise InputError(f"{key}.end_s is not after start_s. Raise it, or leave it out.")
        given = typed.model_dump(include={"kind", "start_s", "end_s", *FAULT_KEYS[typed.kind]})
        for what, known in ("node", nodes), ("sensor", sensors):
            if what in given:
                given[what] = find_name(given[what], known, f"{key}.{what}", what)
        yield Fault(**given)


def resolved(scenario: Scenario, setups: Sequence[Setup]) -> Fields:
    """Return every key that has a value, defaults included, as tables that can run again.

    A default that differs between the points of a sweep is left out.
    """
    tables: Fields = as_text(scenario.model_dump(exclude_none=True))
    points = [_worked_out(setup) for setup in setups]
    for key, value in points[0].items():
        table, name = key.split(".")
        is_typed = name in getattr(scenario, table).model_fields_set
        if is_typed and key != "sensors.names":
            continue
        if value is not None and all(point.get(key) == value for point in points):
            tables[table][name] = value
        elif not is_typed:
            tables[table].pop(name, None)
    return tables


def _worked_out(setup: Setup) -> Fields:
    """Return the value of each key whose default depends on other keys, or None for no value."""
    scenario = setup.scenario
    radio = setup.site.spec.radio
    cell = BATTERY_CELLS.get(str(scenario.nodes.battery), DEFAULT_CELL)
    figures = ["voltage", "rx_ma", "sleep_ma", "wake_ms", "bit_rate"]
    if scenario.radio.tx_power_dbm is None:
        figures.append("tx_ma")
    values = {
        "sensors.names": list(setup.world.moments.names),
        "run.period_s": scenario.run.period_s,
        "run.policies": scenario.run.policies,
        "run.rounds": None if scenario.run.days else setup.run.rounds,
        "learning.readings": learning_readings(scenario.learning),
        **{
            f"radio.{name}": getattr(radio, name)
            for name in figures
            if name in radio_keys(scenario)
        },
        "radio.payload_bytes": radio.payload_bytes,
        "link.kind": scenario.link.kind,
        "network.mac": scenario.network.mac,
    }
    if not isinstance(scenario.nodes.battery, list | dict):
        values |= {f"nodes.{name}": figure or None for name, figure in cell._asdict().items()}
    if has_timed_plan(scenario):
        values["fusion.fill"] = None  # Its default is not the same for every plan.
    return values
