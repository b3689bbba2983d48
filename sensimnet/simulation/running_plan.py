"""What a plan remembers in a run: its senders' levels, and its estimator's state."""

from contextlib import suppress
from copy import deepcopy
from dataclasses import replace

import numpy as np

from sensimnet.core.ends import Ends
from sensimnet.core.errors import InputError
from sensimnet.core.estimator import Fused, Received, RunningEstimator, measured
from sensimnet.core.plan import Plan
from sensimnet.core.sending import NO_MESSAGES, Messages
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams
from sensimnet.data.world import Passes
from sensimnet.estimators import without_predictor
from sensimnet.network.curves import Network
from sensimnet.network.macs.base import Offer
from sensimnet.network.runtime import Schedule
from sensimnet.planning.replay import Replay
from sensimnet.simulation.sensing import RoundBlock

_LEAD_IN_ROWS = 20_000  # The most training rows that are replayed for a warm start.


class RunningPlan:
    """A complete plan at work.

    Each pass over a file's consecutive rows starts at round 0, from the state that the last
    training rows leave.
    """

    def __init__(self, plan: Plan, network: Network, passes: Passes, streams: Streams) -> None:
        self.plan = plan
        self.ends = Ends(plan.rules, network.wiring)
        self.remembers = plan.timed or plan.estimator.remembers
        # Beside any other model, the line answers from the same frames.
        self._estimators = [plan.estimator]
        if plan.model_name != "linear":
            self._estimators.append(without_predictor(plan.estimator))
        self._running = [estimator.start() for estimator in self._estimators]
        self._network = network
        self._passes = passes
        self._streams = streams
        self.held_back_rounds = 0
        self._after_gap = False
        self._waiting: RoundBlock | None = None  # The rows whose answers are not yet due.
        self._at_start: tuple[Ends, list[RunningEstimator]] | None = None

    def take_over(self, before: "RunningPlan") -> None:
        """Go on from what another plan's estimator knew, if this one can use it."""
        self._waiting = before._waiting
        if waiting := self._waiting:  # What the nodes had noted under the old plan is not lost.
            sent = self.ends.send(waiting.rule_round, waiting.x.copy())
            self.ends.receive(sent, Received(sent.values, 1 - np.isnan(sent.values)))
        self.ends.keep_meters(before.ends)
        self.held_back_rounds = before.held_back_rounds
        with suppress(InputError):
            self._go_on_from(before._running)

    def stretch(self, block: RoundBlock) -> RoundBlock:
        """Get ready for the block's first round, and return the block up to the next break."""
        series = self._passes.series
        if series is None or not self.remembers:
            return block
        row = block.first_round % len(series)
        # A delayed rule goes on from pass to pass, since it still holds changes of the last one.
        clock = block.first_round if self.ends.delay else row
        if clock == 0:
            self._start_pass()
        self._after_gap = bool(series.gaps[row]) and not self.ends.delay  # See `Replay.fuse`.
        if self._after_gap:
            for running in self._running:
                running.skip(int(series.gaps[row]))
        ahead = series.gaps[row + 1 : row + len(block)]
        rounds = 1 + int(np.flatnonzero(ahead).min(initial=len(ahead)))  # Up to the next gap.
        return replace(block[:rounds], rule_round=clock)

    def send(self, block: RoundBlock, schedule: Schedule) -> tuple[Offer, Messages]:
        """Return who reads and sends in each round, and the messages of those that decide.

        A sensor that sends all its readings in every round has no messages, and costs no work.
        """
        deciding = {sensor for each in self.ends.exchanges for sensor in each.sensors}
        has_gaps = block.has_gaps()
        turns = schedule.turns
        varying = [
            (index, turn)
            for index, turn in enumerate(turns)
            if turn.sensor in deciding or has_gaps[turn.sensor]
        ]
        reads, sends = np.ones((2, len(turns), len(block) if varying else 1), dtype=bool)
        if not (varying or deciding):
            return Offer(schedule, block.rounds, reads, sends), NO_MESSAGES
        readings = np.full(block.x.shape, np.nan)
        for _, turn in varying:
            readings[turn.sensor] = block.means(turn.sensor, turn.replicas)
        fresh = np.zeros(len(block), dtype=bool)
        fresh[0] = self._after_gap
        held_before = self.ends.held_rounds()
        messages = self.ends.send(block.rule_round, readings, fresh)
        self.held_back_rounds += self.ends.held_rounds() - held_before
        for index, turn in varying:
            reads[index] = self.plan.rules[turn.sensor].reads(block.rule_round, len(block))
            sends[index] = ~np.isnan(messages.values[turn.sensor])
        return Offer(schedule, block.rounds, reads, sends, messages.sizes), messages

    def due(self, block: RoundBlock) -> RoundBlock:
        """Return the rounds whose answers fall due while this block is played.

        Under a delay they are earlier ones, and at the start of a run there are fewer of them.
        """
        if not self.ends.delay:
            return block
        waiting = self._waiting or block[:0]
        waiting = replace(
            waiting, x=np.hstack([waiting.x, block.x]), y=np.concatenate([waiting.y, block.y])
        )
        count = max(len(waiting) - self.ends.delay, 0)
        self._waiting = waiting[count:]
        return waiting[:count]

    def fuse(self, block: RoundBlock, received: Received) -> list[Fused]:
        """Return the plan's answers, and then the line's if the plan has another model."""
        truth = measured(self.plan.estimator, block.rule_round, block.truth)
        if self.ends.delay and (series := self._passes.series):
            received = self._over_the_seam(block, received, series)
        return [running.block(replace(received, truth=truth)) for running in self._running]

    def _over_the_seam(self, block: RoundBlock, received: Received, series: Series) -> Received:
        """Let a jump from the last row to the first arrive even if its frame is lost.

        A delayed rule cannot start afresh in each pass, and no real sensor makes that jump. Only
        a jump of over two thresholds is sure to have been sent.
        """
        thresholds = np.array([rule.deadband for rule in self.plan.rules], float)  # NaN if asleep.
        sent = np.abs(series.x[0] - series.x[-1]) > 2 * thresholds
        lost = np.outer(sent, np.array(block.rounds) % len(series) == 0) & (received.frames == 0)
        return Received(np.where(lost, block.x, received.values), received.frames + lost)

    def _start_pass(self) -> None:
        ends, running = self._at_start or self._lead_in()
        if all(exchange.copyable for exchange in ends.exchanges):
            self._at_start = ends, running
            ends = deepcopy(ends)
        ends.keep_meters(self.ends)  # The run's clock goes on, and the lead-in is not on the air.
        self.ends = ends
        self._go_on_from(running)

    def _go_on_from(self, others: list[RunningEstimator]) -> None:
        pairs = zip(self._estimators, others, strict=True)
        self._running = [estimator.start(other.state()) for estimator, other in pairs]

    def _lead_in(self) -> tuple[Ends, list[RunningEstimator]]:
        """Replay the last training rows, in negative rounds that are not scored or paid for."""
        ends = Ends(self.plan.rules, self._network.wiring)
        rows = self._passes.lead_in
        running = [estimator.start() for estimator in self._estimators]
        if rows is None:
            return ends, running
        rows = rows[-_LEAD_IN_ROWS:]
        replay = Replay(rows, self._network, self._streams, first_round=-len(rows))
        sent = replay.send(self.plan.rules)
        received = replay.carry(sent, ends=sent.ends)
        for estimator, each in zip(self._estimators, running, strict=True):
            replay.fuse(received, estimator, each, ends.delay)
        # A delayed rule has run on beyond the rows to empty its buffer, so it starts cold.
        return ends if ends.delay else sent.ends, running
