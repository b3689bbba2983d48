"""The period, the budgets and the length of a first run."""

import math
from collections import Counter
from collections.abc import Collection

import numpy as np

from sensimnet.core.arrays import FloatArray
from sensimnet.core.by_name import spread
from sensimnet.core.units import DAYS_PER_YEAR, SECONDS_PER_DAY
from sensimnet.data.frame import Frame
from sensimnet.data.rows import Rows
from sensimnet.network import PRESETS
from sensimnet.network.radios.lora import LEAST_FACTOR, WINDOW_DELAYS_US, Lora
from sensimnet.scenario.aims import DEFAULT_ROUNDS
from sensimnet.scenario.network import build_radio
from sensimnet.scenario.schema import BUDGET_TERMS, Scenario
from sensimnet.scenario.starter.document import Draft
from sensimnet.scenario.starter.noise import NoiseEstimate
from sensimnet.scenario.values import any_of
from sensimnet.scenario.world import round_period_s

_RADIO = PRESETS["cc2420"].radio  # A scenario's default.
_SLOT_US = _RADIO.turnaround_us + _RADIO.frame_us
_REPLICAS_EACH = (1, 2, 4, 8)  # From 1, which is the least that the fixed policies can plan.
_LEAST_TIMED_ROWS = 100  # Fewer cannot show how the readings move.
_MOST_REPLAYED = 100_000
_ASSUMED_PERIOD_S = 60
_LONGEST_RUN_S = 5 * DAYS_PER_YEAR * SECONDS_PER_DAY  # Well within a sleeping node's battery.


def put_run(
    draft: Draft, log: Frame, rows: Rows, given: Scenario, in_order: bool, noise: NoiseEstimate
) -> str:
    """Write what the first run compares: when to send if the rows run in order, else how often.

    Return a note of the period, and of the reason for it.
    """
    sensors = len(rows.names)
    timed = (
        in_order
        and log.one_node is None
        and len(rows.y) >= _LEAST_TIMED_ROWS
        and given.budget.replicas is None
    )
    shared = given.sensors.node or draft.tables["sensors"].get("node")
    homes = spread(shared, rows.names, "sensors.node", None)
    nodes = [home or name for home, name in zip(homes, rows.names, strict=True)]
    period_s = round_period_s(rows.step_s or _ASSUMED_PERIOD_S)
    reason = "from the timestamps"
    if not rows.step_s:
        reason = "assumed, as the file does not say: set it, since battery life depends on it"
    elif _frames(period_s) < 2 * sensors:
        reason = f"lengthened: the log's {period_s:g} s is too short for {2 * sensors} frames"
        period_s = math.ceil((_RADIO.wake_us + 4 * sensors * _SLOT_US) / 1e4) / 100
    elif log.basis == "an unknown unit":
        reason += ", assumed to count seconds: check it, since battery life depends on it"
    if (least_s := _least_lorawan_period_s(given, nodes, skips=timed)) > period_s:
        period_s, reason = least_s, f"lengthened from {period_s:g} s, to fit LoRaWAN's limits"
    rounds = min(DEFAULT_ROUNDS, max(int(_LONGEST_RUN_S / period_s), 1))
    if given.budget.model_fields_set.issubset(BUDGET_TERMS):  # No budget is given.
        if len(rows.targets) > 1:
            draft.comment(
                "budget.within", "The miss that each may have, in its own unit: edit these."
            )
            for name, miss in zip(rows.targets, _allowed_misses(rows, noise), strict=True):
                draft.put(("budget", "within", name), miss)
        elif timed:
            draft.put(
                "budget.match", "as-logged", "the least energy that is as accurate as that plan"
            )
        else:
            budgets = [n * sensors for n in _REPLICAS_EACH if n * sensors <= _frames(period_s)]
            draft.put("budget.replicas", budgets, "readings a round, by all sensors together")
    draft.comment(
        "budget", "Other kinds of budget: within, frames, energy_mj, target_mse, lifetime_days."
    )
    if timed:
        sends = "in every round"
        if rows.resolution is not None:
            sends = "on change"
            thresholds = zip(rows.names, rows.resolution.tolist(), strict=True)
            draft.put("plans.as-logged.threshold", dict(thresholds))
        draft.put("nodes.optional", True, "a node that a plan does not use is not installed")
        draft.comment("plans.as-logged", f"The log as it is now: every sensor, {sends}.")
        draft.put("plans.as-logged.replicas", 1)
        draft.put("plans.as-logged.refit", not set(rows.targets) <= set(rows.names))
        held_out = given.data.test_fraction or 1
        rounds = min(max(round(len(rows.y) * held_out), 1), _MOST_REPLAYED)
        if least_s:
            draft.comment(
                "budget",
                "On LoRaWAN nearly all of a frame's cost is the frame. If answers may come late, "
                "add delay_s = 3600, say: each node then sends an hour's changes together.",
            )
    draft.put("run.period_s", period_s, reason)
    draft.put("run.rounds", rounds)
    return f"Period: {period_s:g} s, {reason}"


def target_spreads(rows: Rows) -> FloatArray:
    """Return each target's standard deviation, without the last quarter, which is held out."""
    return np.asarray(np.nanstd(np.c_[rows.y[: len(rows.y) * 3 // 4 + 1]], axis=0))


def _allowed_misses(rows: Rows, noise: NoiseEstimate) -> list[float]:
    """Return, for each target, a round figure near a quarter of its standard deviation.

    It is 1, 2 or 5 times a power of ten, and leaves room for any noise that comes on top.
    """
    added = dict(zip(rows.names, noise.variance * (not noise.included), strict=True))
    misses = []
    for name, deviation in zip(rows.targets, np.nan_to_num(target_spreads(rows)), strict=True):
        miss = max(deviation / 4, 8 * math.sqrt(added.get(name, 0))) or 1.0
        power = math.floor(math.log10(miss))
        misses.append(
            max(each for digit in (1, 2, 5) if (each := float(f"{digit}e{power}")) <= miss * 1.001)
        )
    return misses


def _frames(period_s: float) -> int:
    """Return how many frames of the default radio fit in a period."""
    return (round(period_s * 1e6) - _RADIO.wake_us) // _SLOT_US


def _least_lorawan_period_s(given: Scenario, nodes: Collection[str], skips: bool) -> int:
    """Return the least period that LoRaWAN allows, or 0 for another radio.

    `nodes` has each sensor's node. A plan that `skips` rounds can keep the duty cycle by itself.
    """
    radio = build_radio(given)
    network = given.network
    if not isinstance(radio, Lora):
        return 0
    factor = max(any_of(given.radio.spreading_factor or LEAST_FACTOR))
    air_us = radio.uplink_us(max(Counter(nodes).values()), factor)
    busy_us = radio.wake_us + air_us + WINDOW_DELAYS_US[1] + radio.empty_windows_us(factor)[1]
    limit = radio.rules.air_limit(network.duty_cycle, network.airtime_s_per_day)
    share = limit.share if limit and not skips else 1
    return math.ceil(max(busy_us, air_us / share) / 1e6)
