"""Warnings for keys that are set but cannot apply."""

from collections.abc import Iterator, Sequence
from itertools import chain

from sensimnet.data.layout import LAYOUT_KEYS
from sensimnet.network import LINKS, MACS
from sensimnet.scenario.aims import DEFAULT_READINGS, budget_values
from sensimnet.scenario.network import radio_keys, uses_path_loss
from sensimnet.scenario.schema import LearningKeys
from sensimnet.scenario.schema.network import FAULT_KEYS
from sensimnet.scenario.setup import Setup
from sensimnet.scenario.values import any_of, is_set

_FILE_KEYS = "gaps missing split noise_included " + " ".join(LAYOUT_KEYS)
_PATH_LOSS_KEYS = "path_loss_exponent reference_loss_db shadowing_db noise_floor_dbm"
_STANDARD_KEYS = ("bit_rate", "coding_rate", "region", "margin_db", "rx2_spreading_factor")


def unused_keys(setups: Sequence[Setup], learning: bool) -> Iterator[str]:
    """Warn of each key that differs from its default, and applies at no point of the sweep."""
    by_point = [
        {
            (table, name): reason
            for table, names, reason in chain(_unused(setup), _unused_in_command(setup, learning))
            for name in names.split()
        }
        for setup in setups
    ]
    for (table, name), reason in by_point[0].items():
        nowhere = all((table, name) in point for point in by_point)
        if nowhere and any(is_set(getattr(setup.scenario, table), name) for setup in setups):
            yield f"{table}.{name} has no effect: {reason}."
    for setup in setups:
        yield from _unused_tables(setup, learning)


def _unused_tables(setup: Setup, learning: bool) -> Iterator[str]:
    scenario = setup.scenario
    if learning:
        for unread in ("plans", "model"):
            if getattr(scenario, unread):
                yield f"[{unread}] has no effect: `sensimnet learn` learns its own model."
    elif scenario.learning not in (
        LearningKeys(),
        LearningKeys(readings=DEFAULT_READINGS),
    ):
        yield "[learning] has no effect: only `sensimnet learn` reads it."
    length_s = setup.run.rounds * scenario.run.period_s
    for number, fault in enumerate(scenario.faults, start=1):
        if fault.start_s >= length_s and not learning:
            yield f"faults[{number}] has no effect: the run ends at {length_s:,.10g} s, before it."
        for name in ("node", "sensor", "value", "drift_per_day"):
            if is_set(fault, name) and name not in FAULT_KEYS[fault.kind]:
                yield f'faults[{number}].{name} has no effect: a "{fault.kind}" fault has none.'


def _unused(setup: Setup) -> Iterator[tuple[str, str, str]]:
    """Yield the table, keys and reason of each group that this scenario does not use."""
    scenario = setup.scenario
    data = scenario.data
    link = scenario.link
    network = scenario.network
    if setup.timed and data.noise_included and data.file:
        yield (
            "sensors",
            "noise_shape min_replicas max_replicas",
            "each logged value is replayed as its round's one reading, with the noise that it has",
        )
    if data.file is None:
        held_out = " test_fraction" if data.test_fraction else ""
        yield "data", _FILE_KEYS + held_out, "the rows are drawn, not read from a file"
    elif data.test_fraction == 0:
        yield "data", "split", "no rows are held out"
    if scenario.budget.within is None:
        yield "budget", "within_share", "it needs budget.within"
    if data.targets is None:
        yield "data", "target_weights", "it needs data.targets"
    if LINKS[link.kind].quantises:
        yield "link", "noise_variance", 'it needs link.kind = "gaussian"'
    else:
        yield "link", "bit_error_rate", 'it needs link.kind = "packet" or "bits"'
    if uses_path_loss(scenario):
        yield "link", "noise_variance snr_db bit_error_rate", "the positions set each link's SNR"
    elif network.links:
        yield "link", _PATH_LOSS_KEYS, "the links are measured"
    else:
        yield "link", _PATH_LOSS_KEYS, "the nodes have no positions"
        yield "network", "routing queue_frames", "a star has no relays"
    if scenario.budget.nodes is not None and scenario.nodes.optional is not True:
        yield "nodes", "optional", "budget.nodes makes every node optional"
    if not any(any_of(link.loss)):
        yield "link", "burst_s", "it needs link.loss, the share of the time in bad bursts"
    if "zigbee" not in any_of(scenario.nodes.device):
        yield "nodes", "poll_s", 'it needs nodes.device = "zigbee"'
        yield "sensors", "quantity", 'it needs nodes.device = "zigbee"'
    elif scenario.nodes.device == "zigbee":
        yield "sensors", "bits range_low range_high", "Zigbee has its own raw units"
    if not network.acks:
        yield "network", "max_retries", "it needs network.acks = true"
    others = [mac for kind, mac in MACS.items() if kind != network.mac]
    of_others = {key: f"only {mac.label} has it" for mac in others for key in mac.own_keys}
    for key, reason in {**MACS[network.mac].unused_keys, **of_others}.items():
        table, name = key.split(".")
        yield table, name, reason
    foreign = [name for name in _STANDARD_KEYS if name not in radio_keys(scenario)]
    yield "radio", " ".join(foreign), f"the {scenario.radio.preset} has no such setting"
    if scenario.radio.tx_ma is not None and not uses_path_loss(scenario):
        yield "radio", "tx_power_dbm", "radio.tx_ma sets the current, and no path loss is in use"


def _unused_in_command(setup: Setup, learning: bool) -> Iterator[tuple[str, str, str]]:
    scenario = setup.scenario
    no_budget = budget_values(scenario)[0] is None
    if learning:
        yield "fusion", "fill replan", "a learner decides for itself what to do about silence"
        yield "fusion", "recalibrate_rounds screen", "a learner runs no plan"
        yield "run", "rounds days", "a learner stops at learning.readings or total_energy_mj"
        yield "nodes", "optional", "a learner may wake any node"
        yield "run", "repeats", "learners follow learning.repeats"
        yield "run", "tolerance baseline", "learners are compared with each other"
        if no_budget:
            yield "sensors", "min_replicas max_replicas", "with no [budget], no plan is made"
    elif setup.sweep:
        yield "run", "tolerance", "a sweep has no recommendation"
        if no_budget:
            yield "sensors", "min_replicas max_replicas", "with no [budget], only [plans] run"
            yield "fusion", "replan", "with no [budget], only [plans] run, and they never change"
            if set(scenario.run.policies) - set(scenario.plans):
                yield "run", "policies", "with no [budget], only [plans] run"
