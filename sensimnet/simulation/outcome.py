"""What a run of one plan showed, and the records of its answers that are kept on the way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sensimnet.core.alarm import AlarmCounts
from sensimnet.core.aliases import ByName, Fields, Interval
from sensimnet.core.arrays import BoolArray, FloatArray, IntArray
from sensimnet.core.errors import Infeasible
from sensimnet.core.estimator import Fused, Received
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.data.world import World
from sensimnet.estimators import without_wrappers
from sensimnet.network.spec import NEVER_US
from sensimnet.simulation.engine import RunState
from sensimnet.simulation.run import Run
from sensimnet.simulation.running_plan import RunningPlan
from sensimnet.simulation.score import Bins, Score
from sensimnet.simulation.sensing import RoundBlock

_US_PER_DAY = SECONDS_PER_DAY * 1e6
_POINTS = 400
_TARGETS = 6
_SENSORS = 60


@dataclass(frozen=True)
class Outcome:
    """Simulated figures, as plain Python values. Errors and energies are means for a round."""

    mse: float
    mse_ci95: Interval
    mse_ci_reliable: bool
    mse_by_target: ByName
    worst_miss_by_target: ByName
    share_within_by_target: ByName | None
    noise_mse: float | None  # Against the plan's own prediction from noiseless values.
    energy_mj: float
    live_energy_mj: float  # Until the first node died, if a round had passed by then.
    node_energy_mj: ByName
    state_energy_mj: ByName
    lifetime_days: float
    node_lifetime_days: ByName  # From the drain while alive, unless it ran flat.
    node_death_day: ByName  # Only batteries that emptied.
    frames: int  # Delivered, lost or queued.
    frames_per_round: float
    transmissions: int
    delivery_ratio: float | None
    latency_ms: float | None
    lost_frames: dict[str, int]
    queued_frames: int
    rounds: int
    engine: str
    mse_batches: list[float]
    sensor_mse: list[float] | None  # The mean of (a_j (estimate_j - x_j))².
    history: dict[str, list[float]]  # `day`, `mse` and `live_nodes`, by block of rounds.
    replans: int
    node_fields: dict[str, ByName]  # By node, any further fields of its MAC.
    node_state_us: dict[str, dict[str, int]]  # By node, then state; the rest of the run is "dead".
    clipped_share: ByName  # By sensor: readings outside its range.
    held_back_rounds: int | None
    screened: list[Fields] | None  # `sensor`, `from_round` and `to_round`.
    replay: Fields | None  # The first pass, if it was asked for.
    linear_mse: float | None  # Of the line, where the plan answers with another model.
    miss_rate: float | None
    false_alarm_rate: float | None
    alarm_curve: dict[str, list[float]] | None  # Both rates against the `cut`.


def sum_up(
    answers: "Answers",
    state: RunState,
    engine: str,
    interval: Interval,
    reliable: bool,
    replans: int,
    held_back_rounds: int,
    awake: BoolArray,
) -> Outcome:
    """Return the outcome of a run that has ended, in which these sensors were ever `awake`."""
    score = answers.score
    counts = state.counts
    network = state.network
    linear = answers.running.plan.model_name == "linear"
    spec = network.deployment.spec
    ledger = network.ledger
    names = spec.radio_names[:-1]
    node_mj = ledger.used_mj() / network.round
    energy_mj = float(node_mj.sum())
    emptied = ledger.emptied_us < NEVER_US
    expected_us = ledger.supply.lifetime_us(ledger.used_mj(), ledger.live_us)
    empty_days = np.where(emptied, ledger.emptied_us, expected_us) / _US_PER_DAY
    claimed_days = np.where(
        ledger.live_us > 0, np.minimum(empty_days, ledger.supply.shelf_days), empty_days
    )
    lifetime_days = dict(zip(names, claimed_days.tolist(), strict=True))
    state_us = {**ledger.state_us, "dead": network.now_us - ledger.live_us}
    return Outcome(
        mse=score.mse,
        mse_ci95=interval,
        mse_ci_reliable=reliable,
        mse_by_target=score.by_target(score.target_mse),
        worst_miss_by_target=score.by_target(score.worst_miss),
        share_within_by_target=score.share_within_by_target,
        noise_mse=score.noise_mse if linear else None,
        energy_mj=energy_mj,
        live_energy_mj=energy_mj if network.whole_round_mj is None else network.whole_round_mj,
        node_energy_mj=dict(zip(names, node_mj.tolist(), strict=True)),
        state_energy_mj={
            state: float(used_mj.sum()) / network.round
            for state, used_mj in ledger.state_mj().items()
        },
        lifetime_days=min(lifetime_days.values()),
        node_lifetime_days=lifetime_days,
        node_death_day={names[node]: float(empty_days[node]) for node in np.flatnonzero(emptied)},
        frames=counts.frames,
        frames_per_round=counts.frames / network.round,
        transmissions=counts.transmissions,
        delivery_ratio=counts.delivered / counts.frames if counts.frames else None,
        latency_ms=counts.latency_us / counts.delivered / 1000 if counts.delivered else None,
        lost_frames={cause: count for cause, count in sorted(counts.lost.items()) if count},
        queued_frames=counts.queued,
        rounds=network.round,
        engine=engine,
        mse_batches=score.batches.means().tolist(),
        sensor_mse=score.sensor_mse.tolist() if linear else None,
        history={
            "day": (score.history.edges[1:] * spec.period_us / _US_PER_DAY).tolist(),
            "mse": score.history.means().tolist(),
            "live_nodes": score.live_nodes.tolist(),
        },
        replans=replans,
        node_fields={
            name: counts.air.fields(node) for node, name in enumerate(names) if counts.air
        },
        node_state_us={
            name: {state: int(time_us[node]) for state, time_us in state_us.items()}
            for node, name in enumerate(names)
        },
        clipped_share=state.sensing.clipped_share(awake),
        held_back_rounds=held_back_rounds or None,
        screened=answers.set_aside.periods if answers.set_aside.screens else None,
        replay=answers.first_pass.record() if answers.first_pass else None,
        linear_mse=None if linear else answers.linear.mse,
        miss_rate=answers.alarms.miss_rate,
        false_alarm_rate=answers.alarms.false_alarm_rate,
        alarm_curve=answers.alarms.curve,
    )


class Answers:
    """Fuses what arrives, and scores it. With `replay`, it keeps the first pass too."""

    def __init__(self, running: RunningPlan, world: World, run: Run, replay: bool) -> None:
        rounds = run.rounds - running.ends.delay  # The last answers are due after the run.
        if rounds < 1:
            raise Infeasible(
                f"The plan answers {running.ends.delay:,} rounds late, and the run has only "
                f"{run.rounds:,}. Raise run.rounds or run.days."
            )
        self.running = running
        self.score = Score(rounds, world.moments, run.within)
        self.set_aside = SetAside(world.moments.names)
        self.first_pass = FirstPass(rounds, world) if replay else None
        self.linear = Score(rounds, world.moments)
        self.alarms = AlarmCounts()

    def add(
        self, block: RoundBlock, received: Received, frames: IntArray, live_nodes: int
    ) -> Fused:
        """Answer consecutive rounds, from what the receivers made of the `frames` that arrived."""
        plan = self.running.plan
        fused, *linear = self.running.fuse(block, received)
        self.score.add(block, plan.model, fused, live_nodes)
        if linear:
            self.linear.add(block, plan.model, linear[0], live_nodes)
        if plan.cut is not None:
            self.alarms.add(block.truth[0], fused.answers[0], plan.cut)
        if without_wrappers(plan.estimator).remembers:
            self.score.silences.add(block.first_round, len(block), received.frames)
        self.set_aside.add(block.first_round, fused.set_aside)
        if self.first_pass:
            self.first_pass.add(block, fused.answers, frames)
        return fused


class FirstPass:
    """The truth, the answer and each sensor's frames, at evenly spaced rounds."""

    def __init__(self, rounds: int, world: World) -> None:
        self._moments = world.moments
        self._consecutive = world.passes.consecutive
        self._length = min(rounds, world.passes.rounds or _POINTS)
        self._frames = Bins(self._length, _POINTS, world.moments.mean.shape)  # By sensor.
        self._rounds = self._frames.edges[:-1]
        weighted = np.flatnonzero(self._moments.target_weights)
        shown = min(len(weighted), _TARGETS)
        self._targets = weighted[np.arange(shown) * len(weighted) // shown]
        self._truth, self._answers = np.zeros((2, shown, len(self._rounds)))

    def add(self, block: RoundBlock, answers: FloatArray, frames: IntArray) -> None:
        first = block.first_round
        stop = min(block.rounds.stop, self._length)
        if first >= stop:
            return
        points = slice(*self._rounds.searchsorted([first, stop]))
        taken = np.ix_(self._targets, self._rounds[points] - first)
        self._truth[:, points] = block.truth[taken]
        self._answers[:, points] = answers[taken]
        self._frames.add(first, np.broadcast_to(frames, block.x.shape).T[: stop - first])

    def record(self) -> Fields:
        targets = [self._moments.target_names[index] for index in self._targets]
        frames = self._frames.sums.T.astype(int)
        totals = frames.sum(axis=1)
        busiest = np.sort(np.argsort(-totals, kind="stable")[:_SENSORS])
        truth = [
            [None if np.isnan(value) else value for value in row] for row in self._truth.tolist()
        ]
        return {
            "round": self._rounds.tolist(),
            "truth": dict(zip(targets, truth, strict=True)),
            "answer": dict(zip(targets, self._answers.tolist(), strict=True)),
            "frames": {
                self._moments.names[index]: frames[index].tolist()
                for index in busiest
                if totals[index]
            },
            "rounds": self._length,
            "consecutive": self._consecutive,
        }


class SetAside:
    """The periods in which screening left a sensor out. An open one has no `to_round`."""

    def __init__(self, sensors: Sequence[str]) -> None:
        self.screens = False
        self.periods: list[Fields] = []
        self._sensors = sensors
        self._open: dict[int, Fields] = {}

    def add(self, first_round: int, set_aside: BoolArray | None) -> None:
        if set_aside is None:
            return
        self.screens = True
        before = np.isin(np.arange(len(set_aside)), list(self._open))
        changes = np.diff(set_aside, axis=1, prepend=before[:, None])
        for offset, index in np.argwhere(changes.T).tolist():
            now = first_round + offset
            if index in self._open:
                self._open.pop(index)["to_round"] = now
            else:
                period = {"sensor": self._sensors[index], "from_round": now, "to_round": None}
                self._open[index] = period
                self.periods.append(period)
