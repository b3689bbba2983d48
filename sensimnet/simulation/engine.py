"""The state that both engines share, and the schedule of a round that they follow.

The shared state lets one engine take over from the other.
"""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.core.compiled import keep_freed_memory
from sensimnet.core.ends import Ends
from sensimnet.core.errors import InputError
from sensimnet.core.streams import Draws, Streams
from sensimnet.data.drawing import RowSource
from sensimnet.network import Deployment
from sensimnet.network.runtime import EventLog, FrameCounts, Schedule, Trace, Turn
from sensimnet.simulation.network_state import NetworkState, Usage
from sensimnet.simulation.sensing import Fault, Sensing


class Poll(Protocol):
    """Consecutive rounds in which a learner chooses who wakes."""

    def ask(self, chosen: IntArray) -> tuple[IntArray, FloatArray]:
        """Play the next round; return the chosen sensors that were heard, and their readings."""

    def settle(self) -> Usage:
        """Return what the nodes did since the last call."""


class RunState:
    """Frames that wait at the end of `last_round` are still queued, and not late."""

    def __init__(
        self,
        rows: RowSource,
        deployment: Deployment,
        faults: Sequence[Fault],
        streams: Streams,
        last_round: int | None = None,
        trace: Trace | None = None,
    ) -> None:
        keep_freed_memory()
        self.draws = Draws(streams)
        self.last_round = last_round
        self.counts = FrameCounts(air=deployment.mac.air_watch())
        self.log = None if trace is None else EventLog(deployment.spec, trace)
        self.network = NetworkState(deployment, faults, self.log)
        self.sensing = Sensing(deployment.spec, rows, faults, self.draws)


def make_schedule(deployment: Deployment, ends: Ends, *, on_request: bool = False) -> Schedule:
    """Return the schedule for these rules, by sensor. Sensors on dead nodes get no turn.

    With `on_request`, each node that wakes first listens for what the fusion centre wants.
    """
    spec = deployment.spec
    turns = []
    for sensor, (rule, path) in enumerate(zip(ends.rules, deployment.paths, strict=True)):
        if rule.replicas and path[0] not in deployment.dead:
            frames = 1 if rule.one_frame else spec.sensors[sensor].frames(rule.replicas)
            if not (size_bytes := int(ends.size_bytes[sensor])):  # It is in another sensor's frame.
                frames = 0
            turns.append(Turn(sensor, rule.replicas, frames, frames, path, size_bytes))
    request_us = spec.radio.request_us if on_request else 0
    schedule = Schedule(deployment, turns, request_us, deployment.mac.fit)
    if turns and schedule.ready_us > spec.period_us:
        raise InputError(
            f"run.period_s is {spec.period_s:g}, but a node takes "
            f"{schedule.ready_us / 1e6:g} s to get ready. Use a longer period."
        )
    return schedule


def worst_round_mj(deployment: Deployment, ready_us: int, turns: Iterable[Turn]) -> FloatArray:
    """Return the most that these turns can cost each node, above its sleep."""
    spec = deployment.spec
    peak_mj_per_us = spec.radio.mj_per_us(max(spec.radio.tx_ma, spec.radio.rx_ma))
    awake_us, reading_mj = np.zeros((2, deployment.fusion))
    for turn in turns:
        reading_mj[turn.path[0]] += turn.replicas * spec.sensors[turn.sensor].reading_mj
        for hop, node in enumerate(turn.path):
            sending_us = turn.frames * deployment.mac.longest_us(turn, hop)
            awake_us[node] = max(awake_us[node], ready_us) + sending_us
    return np.minimum(awake_us, spec.period_us) * peak_mj_per_us + reading_mj
