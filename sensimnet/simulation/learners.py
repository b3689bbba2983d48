"""Running a learner in a network: it asks for a few sensors a round, and the nodes pay."""

import math
from collections import deque
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np

from sensimnet.core.arrays import BoolArray
from sensimnet.core.ends import Ends
from sensimnet.core.model import LinearModel
from sensimnet.core.protocols import Learner
from sensimnet.core.streams import Streams
from sensimnet.data.world import World
from sensimnet.network import Deployment
from sensimnet.rules import Replicas
from sensimnet.simulation.engine import Poll, RunState, make_schedule, worst_round_mj
from sensimnet.simulation.network_state import NetworkState
from sensimnet.simulation.run import Engines, Run, pick_engine
from sensimnet.simulation.sensing import RoundBlock

_FIRST_SHARE = 0.01
_BLOCK_ROUNDS = 1024


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """What a learner had spent and learnt after some rounds. The energy includes sleep."""

    readings: int
    total_energy_mj: float
    rounds: int
    model: LinearModel
    received_share: float  # Of the readings that it asked for.
    dead_nodes: int


def simulate_learning(
    learner: Learner,
    world: World,
    deployment: Deployment,
    run: Run,
    streams: Streams,
    *,
    readings: int | None,
    total_energy_mj: float | None,
    points: int = 12,
) -> list[Checkpoint]:
    """Let a learner learn from the world's training rows; return `points` checkpoints.

    They fall at geometrically spaced shares of the budget, from 1/100 to the end. The end comes
    when the readings are spent, when the next round could overspend the energy, or when every
    sensor is dead for good. Checkpoints that the run did not reach repeat its end.
    """
    state = RunState(world.training_rows(streams), deployment, run.faults, streams)
    learning = _LearningRun(
        learner,
        state.network,
        Engines(pick_engine(deployment, run), state),
        math.inf if readings is None else readings,
        math.inf if total_energy_mj is None else total_energy_mj,
        shares=np.geomspace(_FIRST_SHARE, 1, points)[:-1].tolist(),
    )
    while learning.play(state.sensing.next_block(_BLOCK_ROUNDS)):
        pass
    return learning.checkpoints + [learning.checkpoint()] * (points - len(learning.checkpoints))


class _LearningRun:
    """A learner's rounds, and its checkpoints.

    Writing up the ledger after every round would cost more than the round. So a ceiling on the
    energy is kept instead, and the ledger is settled only when that is due a checkpoint or
    would pass the budget.
    """

    def __init__(
        self,
        learner: Learner,
        network: NetworkState,
        engines: Engines,
        readings: float,
        energy_mj: float,
        shares: list[float],
    ) -> None:
        self._learner = learner
        self._network = network
        self._engines = engines
        self._most_readings = readings
        self._most_mj = energy_mj
        self._checkpoints_due_at = deque((share * readings, share * energy_mj) for share in shares)
        self._checkpoints_due_at.append((math.inf, math.inf))
        self._readings = self._unsettled_rounds = self._asked = self._received = 0
        self._ceiling_mj = 0.0
        self.checkpoints: list[Checkpoint] = []
        self._price_rounds()

    def play(self, block: RoundBlock) -> bool:
        """Play a block, and tell whether there is more to do."""
        network = self._network
        while block:
            if network.heal():
                self._price_rounds()
            if network.gone_for_good()[network.deployment.homes].all():
                return False
            calm_rounds = network.calm_rounds(self._worst_node_mj, most=len(block))
            rounds = max(calm_rounds, 1)
            stretch = block[:rounds]
            block = block[rounds:]
            poll = self._engines.poll(stretch, self._schedule, calm=calm_rounds > 0)
            missing = np.isnan(stretch.shown.T) if any(stretch.has_gaps()) else repeat(None)
            finished = all(map(partial(self._play_round, poll), stretch.y.tolist(), missing))
            self._settle(poll)
            if not finished:
                return False
        return True

    def checkpoint(self) -> Checkpoint:
        """Return the state of things when the ledger was last settled."""
        return Checkpoint(
            self._readings,
            self._ceiling_mj,
            self._network.round,
            self._learner.model(),
            received_share=self._received / self._asked if self._asked else 1.0,
            dead_nodes=int((~self._network.alive).sum()),
        )

    def _price_rounds(self) -> None:
        """Work out the most that a round can cost on the network as it now is."""
        deployment = self._network.deployment
        everyone = Ends([Replicas()] * len(deployment.paths), deployment.wiring)
        self._schedule = schedule = make_schedule(deployment, everyone, on_request=True)
        self._worst_node_mj = worst_round_mj(deployment, schedule.ready_us, schedule.turns)
        self._worst_sensor_mj = np.zeros(len(deployment.paths))
        for turn in schedule.turns:
            self._worst_sensor_mj[turn.sensor] = worst_round_mj(
                deployment, schedule.ready_us, [turn]
            ).sum()
        live_us = deployment.spec.period_us * (deployment.fusion - len(deployment.dead))
        self._sleep_mj = live_us * self._network.ledger.resting_mj_per_us

    def _play_round(self, poll: Poll, target: float, missing: BoolArray | None) -> bool:
        """Play one round, unless the budget is spent. A `missing` reading makes no frame."""
        learner = self._learner
        chosen = learner.choose() if self._readings < self._most_readings else None
        if chosen is None:
            return False
        if self._most_mj < math.inf:
            worst_mj = self._sleep_mj + float(self._worst_sensor_mj[chosen].sum())
            if self._ceiling_mj + worst_mj > self._most_mj:
                self._settle(poll)
                if self._ceiling_mj + worst_mj > self._most_mj:
                    return False
            self._ceiling_mj += worst_mj
        received, values = poll.ask(chosen if missing is None else chosen[~missing[chosen]])
        learner.observe(received, values, target)
        self._asked += len(chosen)
        self._received += len(received)
        self._readings = learner.readings
        self._unsettled_rounds += 1
        if self._checkpoint_due():
            self._settle(poll)
            while self._checkpoint_due():
                self._checkpoints_due_at.popleft()
                self.checkpoints.append(self.checkpoint())
        return True

    def _checkpoint_due(self) -> bool:
        readings, energy_mj = self._checkpoints_due_at[0]
        return self._readings >= readings or self._ceiling_mj >= energy_mj

    def _settle(self, poll: Poll) -> None:
        if self._unsettled_rounds:
            self._network.pass_rounds(self._unsettled_rounds, poll.settle())
            self._unsettled_rounds = 0
            self._ceiling_mj = float(self._network.ledger.used_mj().sum())
