"""Building the network of a scenario: its sensors, nodes, supplies, radio and links."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from itertools import chain
from numbers import Real
from pathlib import Path
from statistics import fmean

import numpy as np

from sensimnet.core.aliases import Fields, Names, Texts
from sensimnet.core.arrays import FloatArray
from sensimnet.core.errors import InputError, listed, suggestion
from sensimnet.core.installation import Installation
from sensimnet.core.quantiser import DEFAULT_BITS
from sensimnet.core.streams import Streams
from sensimnet.core.text import numbered
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.data.names import repeated
from sensimnet.data.network_files import MeasuredLinks, Positions, read_links, read_positions
from sensimnet.data.rows import Rows, read_readings
from sensimnet.data.world import World
from sensimnet.network import (
    LINKS,
    PRESETS,
    Deployment,
    NetworkSpec,
    Node,
    PathLoss,
    Quantiser,
    Radio,
    Sensor,
    deploy,
    scatter,
)
from sensimnet.network.harvest import Cycle, Harvest
from sensimnet.network.supply import BATTERY_CELLS, DEFAULT_CELL, BatteryCell
from sensimnet.rules.devices import LONGEST_INTERVAL_S, QUANTITIES, Device, ZigbeeDevice
from sensimnet.scenario.aims import combine_of
from sensimnet.scenario.loading import blaming
from sensimnet.scenario.log import file_layout, log_files
from sensimnet.scenario.objects import ScenarioObject
from sensimnet.scenario.schema import Scenario
from sensimnet.scenario.schema.network import HarvestKeys, LayoutKeys, NetworkKeys, NodeKeys
from sensimnet.scenario.values import (
    MAX_NODES,
    check_limit,
    spread_key,
    spread_keys,
)
from sensimnet.scenario.world import LONG_GAP_STEPS, BuiltWorld, noise_variances, units_of

_SENSOR_KEYS = (
    "sensors.offset_variance",
    "sensors.reading_mj",
    "sensors.averaging",
    "sensors.noise_shape",
)
_RANGE_KEYS = ("sensors.bits", "sensors.range_low", "sensors.range_high")
_NODE_KEYS = (
    "link.loss",
    "link.burst_s",
    "link.snr_db",
    "radio.spreading_factor",
    *(f"nodes.{key}" for key in NodeKeys.model_fields if key != "harvest_mw"),
)
_MOST_STEPS = 200_000  # A harvest with more is averaged over longer steps.


@dataclass(frozen=True, eq=False)
class Site:
    """A network that may still wait for a random layout, which each repeat draws afresh."""

    spec: NetworkSpec
    layout: LayoutKeys | None
    warnings: Names

    def deploy(self, streams: Streams) -> Deployment:
        """Return one repeat's network."""
        spec = self.spec
        if layout := self.layout:
            names = [node.name for node in spec.nodes]
            positions = scatter(names, layout.width_m, layout.height_m, streams)
            positions[spec.fusion_node] = (layout.width_m / 2, layout.height_m / 2)
            spec = replace(spec, positions={**positions, **spec.positions})
        return deploy(spec, streams)


def build_site(
    scenario: Scenario, built: BuiltWorld, rows: Rows | None, installed: Installation | None
) -> Site:
    """Return the network that the scenario describes, for the sensors of this world.

    A stored plan brings how it is `installed`: its quantisers, and the nodes that it leaves out.
    """
    network = scenario.network
    link = scenario.link
    radio = build_radio(scenario)
    if isinstance(network.positions, str):
        placed = read_positions(Path(network.positions))
    else:
        placed = Positions({name: (x, y) for name, (x, y) in (network.positions or {}).items()}, ())
    positions = placed.xy_m
    # With measured links, a name that has only a position is no node: nothing hears it.
    links = _measured_links(network) if network.links else None
    others = chain(*links.delivery) if links else positions
    sensors = built.world.moments.names
    homes = [
        home or name
        for home, name in zip(
            spread_key(scenario.sensors, "sensors.node", sensors), sensors, strict=True
        )
    ]
    names = _node_names(network, homes, others)

    path_loss = None
    if uses_path_loss(scenario):
        floor_dbm = radio.noise_floor_dbm if link.noise_floor_dbm is None else link.noise_floor_dbm
        loss_db = (
            radio.reference_loss_db if link.reference_loss_db is None else link.reference_loss_db
        )
        path_loss = PathLoss(floor_dbm, link.path_loss_exponent, loss_db, link.shadowing_db)
        lacking = [name for name in (*names, network.fusion_node) if name not in positions]
        if lacking and not network.layout:
            raise InputError(
                f"network.positions has no position for {listed(lacking)}, and the path loss needs "
                "one for every node and for the fusion centre. Add it, or check "
                "network.fusion_node."
            )
    kinds = dict(zip(names, spread_key(scenario.nodes, "nodes.device", names, "node"), strict=True))
    _check_devices(scenario, set(kinds.values()) - {"custom"})
    units = units_of(scenario, rows, built.world.moments)
    devices = _devices(scenario, [kinds[home] for home in homes], sensors, units)
    quantisers = {each.sensor: each.quantiser for each in installed.sensors} if installed else {}
    optional = set(names if scenario.budget.nodes is not None else ())
    if installed and "optional" not in scenario.nodes.model_fields_set:
        optional |= {each.node for each in installed.nodes if not each.installed}
    nodes = tuple(_nodes(scenario, names, radio, optional, _harvests(scenario, names, rows, built)))
    spec = NetworkSpec(
        sensors=tuple(_sensors(scenario, built.world, homes, list(devices), quantisers)),
        nodes=nodes,
        radio=radio,
        period_us=round(scenario.run.period_s * 1e6),
        link_kind=link.kind,
        protection=link.protection,
        combine=combine_of(scenario),
        fills_with_mean=scenario.fusion.fill == "mean",
        positions=positions,
        path_loss=path_loss,
        measured_delivery=links.delivery if links else None,
        **network.model_dump(exclude={"positions", "layout", "links"}),
    )
    return Site(
        spec, network.layout, links.warnings + placed.warnings if links else placed.warnings
    )


def uses_path_loss(scenario: Scenario) -> bool:
    """Tell whether positions set the links' quality."""
    network = scenario.network
    return network.links is None and bool(network.positions or network.layout)


def radio_keys(scenario: Scenario) -> set[str]:
    """Return the keys of `[radio]` that are figures of its preset."""
    return {field.name for field in fields(PRESETS[scenario.radio.preset].radio)}


def build_radio(scenario: Scenario) -> Radio:
    """Return the preset with the scenario's overrides."""
    given = scenario.radio
    preset = PRESETS[given.preset]
    figures = given.model_dump(include=radio_keys(scenario), exclude_none=True)
    if given.tx_ma is None and given.tx_power_dbm is not None:
        low_dbm = min(preset.tx_ma_by_dbm)
        high_dbm = max(preset.tx_ma_by_dbm)
        if not low_dbm <= given.tx_power_dbm <= high_dbm:
            raise InputError(
                f"radio.tx_power_dbm = {given.tx_power_dbm:g} is outside the levels known for the "
                f"{given.preset}, {low_dbm} to {high_dbm} dBm. Give radio.tx_ma with it."
            )
        figures["tx_ma"] = preset.tx_ma_at(given.tx_power_dbm)
    radio = replace(preset.radio, **figures)
    if radio.sleep_ma > min(radio.tx_ma, radio.rx_ma):
        raise InputError(
            f"radio.sleep_ma = {radio.sleep_ma:g} is more than the radio draws awake (tx_ma = "
            f"{radio.tx_ma:g}, rx_ma = {radio.rx_ma:g}). Lower it: 1 µA is 0.001 mA."
        )
    if radio.wake_us >= round(scenario.run.period_s * 1e6):
        raise InputError(
            f"run.period_s = {scenario.run.period_s} leaves no time after the radio's wake-up of "
            f"{radio.wake_ms} ms. Lengthen the period."
        )
    return radio


def _sensors(
    scenario: Scenario,
    world: World,
    homes: list[str],
    devices: list[Device | None],
    fixed: Mapping[str, Quantiser | None],
) -> Iterator[Sensor]:
    moments = world.moments
    link = LINKS[scenario.link.kind]
    names = moments.names
    noise = noise_variances(scenario.sensors, names)
    link_noise = spread_key(scenario.link, "link.noise_variance", names)
    ranges = spread_keys(scenario, _RANGE_KEYS, names)
    for index, own in enumerate(spread_keys(scenario, _SENSOR_KEYS, names)):
        name = names[index]
        mean = float(moments.mean[index])
        device = devices[index]
        variance = max(float(moments.covariance[index, index]), 0.0)
        total = variance + own["offset_variance"] + noise[index]
        quantiser = fixed.get(name) or _quantiser(
            scenario, name, mean, total, device, ranges[index]
        )
        if quantiser.bits > 8 * scenario.radio.payload_bytes:
            raise InputError(
                f"sensors.bits = {quantiser.bits} does not fit in a frame's payload. "
                f"Set radio.payload_bytes = {math.ceil(quantiser.bits / 8)}."
            )
        may_clip = min(quantiser.high - mean, mean - quantiser.low) < 100 * math.sqrt(total)
        yield Sensor(
            name,
            homes[index],
            mean,
            variance,
            noise[index],
            link_noise_variance=0.0 if uses_path_loss(scenario) else link_noise[index],
            quantiser=quantiser,
            quantised=link.quantises,
            typical_values=world.typical_values(index) if link.quantises or may_clip else None,
            device=device,
            **own,
        )


def _quantiser(
    scenario: Scenario,
    name: str,
    mean: float,
    variance: float,
    device: Device | None,
    given: Fields,
) -> Quantiser:
    """Return a sensor's quantiser: its device's own, or the default with what is `given` of it."""
    if isinstance(device, ZigbeeDevice):
        return device.quantiser
    bits = given.get("bits", min(DEFAULT_BITS, 8 * scenario.radio.payload_bytes))
    default = Quantiser.around if LINKS[scenario.link.kind].averages else Quantiser.narrow
    usual = default(bits, mean, variance)
    low = given.get("range_low", usual.low)
    high = given.get("range_high", usual.high)
    if low >= high:
        raise InputError(
            f'sensors.range_low ({low:g}) is not below sensors.range_high ({high:g}) for "{name}". '
            "Give the lowest and the highest value that it can report."
        )
    return Quantiser(bits, low, high)


def _check_devices(scenario: Scenario, stock: set[str]) -> None:
    """Refuse the keys that cannot hold on these kinds of stock device."""
    budget = scenario.budget
    if stock and budget.delay_s:
        raise InputError(
            f"budget.delay_s needs nodes that keep their changes and send them together, which a "
            f"stock {min(stock)} device cannot do. Remove it, or use custom nodes."
        )
    if "esphome" in stock and (budget.lifetime_days or budget.energy_mj):
        raise InputError(
            "an esphome node's Wi-Fi is not modelled, so no energy or battery life can be asked "
            "of it. Plan by messages: use budget.frames, budget.match or budget.within."
        )
    if "zigbee" in stock and scenario.network.mac == "lorawan":
        raise InputError(
            'nodes.device = "zigbee" has an IEEE 802.15.4 radio, and no LoRa. Change radio.preset.'
        )
    if "zigbee" in stock and not 1 <= scenario.run.period_s <= LONGEST_INTERVAL_S:
        raise InputError(
            "run.period_s must be from 1 to 65,534 for a Zigbee node, whose intervals are whole "
            "seconds in 16 bits."
        )


def _devices(
    scenario: Scenario, kinds: list[str], names: Names, units: Texts
) -> Iterator[Device | None]:
    """Yield each sensor's stock device, given the `nodes.device` of its node."""
    quantities = spread_key(scenario.sensors, "sensors.quantity", names)
    for name, kind, quantity in zip(names, kinds, quantities, strict=True):
        if kind != "zigbee":
            yield Device() if kind == "esphome" else None
            continue
        if quantity is None:
            raise InputError(
                f'sensors.quantity has no value for "{name}", which is on a Zigbee node. Give one '
                f"of {listed(QUANTITIES)}, or leave the sensor out of sensors.names."
            )
        raw_units = QUANTITIES[quantity].raw_units
        unit = units.get(name) or next(iter(raw_units))
        if unit not in raw_units:
            raise InputError(
                f'"{name}" is in {unit}, and a Zigbee device reports {quantity} in '
                f"{listed(raw_units)}. Convert the log, or correct sensors.unit."
            )
        yield ZigbeeDevice(
            quantity, raw_units[unit], int(LONGEST_INTERVAL_S // scenario.run.period_s)
        )


def _node_names(network: NetworkKeys, homes: list[str], others: Iterable[str]) -> list[str]:
    """Return the sensors' nodes in order, and then the relays."""
    if network.fusion_node in homes:
        raise InputError(
            f'a sensor is on node "{network.fusion_node}", which is the fusion centre. '
            "Change sensors.node or network.fusion_node."
        )
    relays = numbered("relay", network.layout.relays if network.layout else 0)
    names = dict.fromkeys([*homes, *others, *relays])
    names.pop(network.fusion_node, None)
    check_limit(len(names), MAX_NODES, "nodes", "Simulate a part of the network.")
    return list(names)


def _nodes(
    scenario: Scenario,
    names: list[str],
    radio: Radio,
    optional: set[str],
    harvests: Iterable[Harvest | None],
) -> Iterator[Node]:
    keys = _NODE_KEYS if uses_path_loss(scenario) else (*_NODE_KEYS, "link.bit_error_rate")
    for name, own, harvest in zip(
        names, spread_keys(scenario, keys, names, "node"), harvests, strict=True
    ):
        device = own.pop("device")
        poll_s = own.pop("poll_s")
        own = BATTERY_CELLS.get(own.pop("battery", ""), DEFAULT_CELL)._asdict() | own
        own["optional"] |= name in optional
        if device == "zigbee":
            own["polling_mw"] = radio.poll_mj / poll_s
        if device == "esphome":  # Its Wi-Fi is not modelled, so no battery may run out.
            own |= BatteryCell(math.inf, 0.0, math.inf)._asdict()
        yield Node(name, harvest=harvest, **own)


def _measured_links(network: NetworkKeys) -> MeasuredLinks:
    """Return the links of `network.links`, some of which must reach the fusion centre."""
    source = network.links
    links = (
        _links_of_graph(source)
        if isinstance(source, ScenarioObject)
        else read_links(Path(str(source)))
    )
    if network.fusion_node not in (heard := {receiver: None for _, receiver in links.delivery}):
        raise InputError(
            f'{source} has no link to "{network.fusion_node}". Set network.fusion_node. '
            + suggestion(network.fusion_node, heard)
        )
    return links


def _links_of_graph(source: ScenarioObject) -> MeasuredLinks:
    """An undirected edge is a link each way, and parallel edges give their mean."""
    graph = source.value
    measured = defaultdict(list)
    if repeated(map(str, graph)):
        raise InputError('network.links has two nodes of one name, such as 1 and "1". Rename one.')
    for sender, receiver, chance in graph.to_directed(as_view=True).edges(data="delivery"):
        if not (isinstance(chance, Real) and 0 <= float(chance) <= 1):
            found = "no delivery" if chance is None else f"a delivery of {chance!r}"
            raise InputError(
                f'network.links: the edge from "{sender}" to "{receiver}" has {found}. Give the '
                "chance that a frame arrives, from 0 to 1: graph.add_edge(a, b, delivery=0.9)."
            )
        if sender != receiver:
            measured[str(sender), str(receiver)].append(chance)
    return MeasuredLinks({pair: fmean(each) for pair, each in measured.items()}, ())


def _harvests(
    scenario: Scenario, names: list[str], rows: Rows | None, built: BuiltWorld
) -> Iterator[Harvest | None]:
    cycles = cache(partial(_cycles, scenario, rows, built))
    for given in spread_key(scenario.nodes, "nodes.harvest_mw", names, "node"):
        if isinstance(given, HarvestKeys):
            yield Harvest(given.scale, *cycles(given.column)) if given.scale else None
        else:
            yield Harvest(given) if given else None


def _cycles(
    scenario: Scenario, rows: Rows | None, built: BuiltWorld, column: str
) -> tuple[Cycle, Cycle]:
    """Return a column of the log as plans know it, and as a run meets it.

    Where later rows are held out, plans know only the earlier.
    """
    data = scenario.data
    with blaming("nodes.harvest_mw"):
        if rows is None:
            raise InputError(
                f'it names the column "{column}", but the rows are drawn, not read from a file. '
                "Give a steady number of milliwatts, or data.file."
            )
        log = read_readings(
            log_files(data),
            file_layout(data),
            [column, *rows.names],
            missing=data.missing,
            key="`column`",
        )
        values = log.values[:, 0].clip(0)  # Light sensors read a little under 0 at night.
        cut = len(values)
        if built.split == "time":
            assert built.training is not None
            cut = round(cut * (1 - data.test_fraction))
            if log.times_s is not None and rows.times_s is not None:
                cut = int(log.times_s.searchsorted(rows.times_s[len(built.training)]))
        if not (values[:cut] > 0).any():
            raise InputError(
                f'the column "{column}" has no value above 0 in the training rows. Name one that '
                "measures the light or the power."
            )

    def cycle(part: slice) -> Cycle:
        if log.in_seconds and log.times_s is not None and log.step_s:
            return _by_date(values[part], log.times_s[part], log.step_s)
        return Cycle(np.nan_to_num(_held(values[part])), scenario.run.period_s)

    return cycle(slice(cut)), cycle(slice(cut % len(values), None))


def _by_date(values: FloatArray, times_s: FloatArray, step_s: float) -> Cycle:
    """Lay values on even steps that make whole days, so that going round joins no two nights.

    Whole days are cut out of gaps. Where there is still no value, the day before stands in.
    """
    import pandas as pd

    if step_s < SECONDS_PER_DAY / 2:
        times_s = np.cumsum(np.diff(times_s, prepend=times_s[0]) % SECONDS_PER_DAY)
    span_s = np.ptp(times_s)
    step_s = max(step_s, span_s / _MOST_STEPS)
    a_day = round(SECONDS_PER_DAY / step_s)  # In steps.
    if a_day > 1 and span_s + step_s > SECONDS_PER_DAY:
        step_s = SECONDS_PER_DAY / a_day
    else:
        a_day = round(span_s / step_s) + 1
    steps = ((times_s - times_s[0]) / step_s).round()
    means = pd.Series(values).groupby(steps).mean().reindex(range(int(steps[-1]) + 1))
    levels = _held(np.asarray(means, dtype=float))
    days = np.append(levels, np.full(-len(levels) % a_day, np.nan)).reshape(-1, a_day)
    return Cycle(pd.DataFrame(days).ffill().fillna(0).to_numpy().ravel(), step_s)


def _held(values: FloatArray) -> FloatArray:
    """Let each value stand until the next, unless that is a long gap away.

    >>> _held(np.array([np.nan, 3, np.nan, 5]))
    array([nan,  3.,  3.,  5.])
    """
    last = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))
    return np.where(np.bincount(last)[last] < LONG_GAP_STEPS, values[last], values)
