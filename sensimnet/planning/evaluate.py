"""What to expect of a plan: by a formula where there is one, and otherwise by a replay."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import pairwise

import numpy as np

from sensimnet.core.aliases import Fields
from sensimnet.core.arrays import ArrayPair, FloatArray, IntArray, divided
from sensimnet.core.covariance import covariance_root
from sensimnet.core.estimator import Estimator, Fused, Received
from sensimnet.core.model import LinearModel
from sensimnet.core.moments import Moments
from sensimnet.core.plan import Forecast, Plan
from sensimnet.core.sending import replicas_of
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams
from sensimnet.network.costs import Traffic
from sensimnet.network.curves import Load
from sensimnet.planning.closed_form import Delivered, lost_together, noise_power, shared_power
from sensimnet.planning.problem import Problem, once
from sensimnet.planning.replay import Replay, Sent
from sensimnet.rules import Rule
from sensimnet.rules.kinds import sending_rule

MOST_BLOCKS = 8
FEWEST_BLOCKS = 4
LEAST_BLOCK_ROWS = 8
_STAND_IN_ROWS = 20_000
_STAND_IN_VALUES = 2_000_000
_SCORED_ROUNDS, _MOST_COPIES = 8_000, 8  # Few rows are replayed several times, with other noise.


@dataclass(frozen=True, eq=False)
class Allocation(Forecast):
    """What an untimed policy decides, with its closed form. `fit` makes a plan of it."""

    replicas: IntArray
    model: LinearModel
    memory = None

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(map(cache(sending_rule), self.replicas.tolist()))


def under_load(problem: Problem, load: Load | IntArray) -> Problem:
    """Return the problem while its network carries this load: itself, without contention."""
    network = problem.network.under_load(load)
    return problem if network is problem.network else replace(problem, network=network)


def idle(problem: Problem) -> Problem:
    """Return the problem on a network in which no frame meets another."""
    return once(problem, idle, partial(under_load, problem, 0 * problem.max_replicas))


def is_contended(problem: Problem) -> bool:
    """Return whether a plan's frames change the network."""
    return idle(problem) is not problem


def predicted(problem: Problem, replicas: IntArray, refit: bool) -> Allocation:
    """Return the closed form of these replicas, for a problem that is already under their load."""
    model, mse = problem.fit(replicas, refit)
    exact = problem.network.exact and problem.moments.presence is None
    spent = spending(problem, problem.costs.traffic(replicas, problem.moments.presence))
    return Allocation(replicas.copy(), model, predicted_mse=mse, prediction_exact=exact, **spent)


def spending(problem: Problem, traffic: Traffic) -> Fields:
    """Return the fields of a forecast that follow from what a plan does in a mean round."""
    costs = problem.costs
    node_energy_mj = costs.node_energy_mj(traffic)
    return {
        "predicted_energy_mj": float(node_energy_mj.sum()),
        "predicted_lifetime_days": costs.lifetime_days(node_energy_mj),
        "predicted_frames_per_round": costs.frames_per_round(traffic),
        "predicted_node_energy_mj": node_energy_mj,
        "predicted_duty_cycle": costs.duty_cycle(traffic),
    }


def block_edges(rows: int) -> list[int]:
    """Return where the blocks of the backtest begin and end, or nothing for too few rows.

    >>> block_edges(40), block_edges(31)
    ([0, 8, 16, 24, 32, 40], [])
    """
    count = min(rows // LEAST_BLOCK_ROWS, MOST_BLOCKS)
    return [rows * block // count for block in range(count + 1)] if count >= FEWEST_BLOCKS else []


def folds(problem: Problem) -> list[tuple[Problem, Series]]:
    """Return each block of a file's training rows, after the problem that lacks it.

    A model other than the line is slow to fit, so then two blocks at a time share a problem that
    lacks both.
    """

    def cut() -> list[tuple[Problem, Series]]:
        if problem.log is None or not problem.log.whole:
            return []
        rows = problem.log.rows
        made = []
        edges = block_edges(len(rows))
        together = 2 if problem.fusion.model and len(edges) > MOST_BLOCKS else 1
        for first in range(0, len(edges) - 1, together):
            rest = rows.without(edges[first], edges[first + together])
            without = replace(
                problem,
                moments=problem.log.moments_of(rest),
                rows=problem.rows and rest,
                log=problem.log._replace(rows=rest, whole=False),
            )
            made += [(without, rows[slice(*ends)]) for ends in pairwise(edges[first:])][:together]
        return made

    return once(problem, folds, cut)


def training_rows(problem: Problem) -> Series:
    """Return the rows to replay a plan on. Gaussian ones stand in where the problem has none."""
    log = problem.log
    if rows := problem.rows or (log and log.replayed and log.rows):
        return rows
    return once(problem, _gaussian_rows, lambda: _gaussian_rows(problem.moments))


def replay_of(problem: Problem, streams: Streams, rows: Series | None = None) -> Replay:
    """Return the replay of these rows, or of the training rows, which all plans share.

    A log has cycles, and nobody knows at what point of them a plan will start. So in each block of
    its training rows the schedule has another phase, and no plan can lean on a lucky one.
    """
    rows = rows or training_rows(problem)
    slips = MOST_BLOCKS * (rows is problem.rows and rows.persistence is None)
    return once(
        problem,
        (Replay, rows, streams),
        partial(Replay, rows, problem.network, streams, slips=slips),
    )


class Trial:
    """Sending rules at work on some rows, by default the training rows."""

    def __init__(
        self,
        problem: Problem,
        rules: Sequence[Rule],
        streams: Streams,
        rows: Series | None = None,
        perfect_links: bool = False,
    ) -> None:
        self.problem = problem
        self._perfect_links = perfect_links
        self.replay = replay_of(problem, streams, rows)
        self.rules = tuple(rules)
        self.rows = self.replay.rows
        self.replicas = replicas_of(rules)
        self.sent: Sent = self.replay.send(self.rules)

    @cached_property
    def loaded(self) -> Problem:
        """The problem while its network carries these frames."""
        if not is_contended(self.problem):  # Then the load need not be worked out.
            return self.problem
        return under_load(self.problem, self.sent.load)

    @cached_property
    def received(self) -> Received:
        return self.replay.carry(self.sent, self.loaded.network, perfect=self._perfect_links)

    def spoilt_share(self, model: LinearModel) -> FloatArray:
        """Return, by target, at most what share of answers from held values the links change.

        A held value is spoilt only if its last frame was lost. That does not bound what a link's
        noise does, or a rule of one's own whose receiver remembers more.
        """
        bounded = [
            rule.holds and not wiring.distorted
            for rule, wiring in zip(self.rules, self.sent.wiring, strict=True)
        ]
        return (np.abs(model.matrix) > 1e-9) @ (1 - self.loaded.network.noise.delivery * bounded)

    def fused(self, estimator: Estimator) -> Fused:
        return self.replay.fuse(self.received, estimator, delay=self.sent.ends.delay)

    @cached_property
    def truth(self) -> ArrayPair:
        """The targets as (targets, rounds), and for each a variance to add to its squared misses.

        The rounds before every sensor has had its first turn are NaN, so they are not scored. In
        drawn training rows, what the awake sensors leave of a target is known to be unrelated to
        them. So it counts by its variance, and its luck in these few rows misleads no choice.
        """
        rows = self.rows
        moments = self.problem.moments
        truth = rows.targets.T.copy()
        unexplained = np.zeros(len(moments.target_names))
        drawn = rows.persistence is not None and moments.presence is None
        if drawn and rows is self.problem.rows and self.problem.fusion.model is None:
            model = moments.least_squares(self.replicas > 0)
            truth = np.atleast_2d(model.predict(rows.x).T)
            unexplained = moments.error_variance(model.matrix)
        truth[:, : min(max(rule.phase for rule in self.rules), len(rows) // 32)] = np.nan
        return truth, unexplained

    def squared_misses(self, answers: FloatArray, rounds: slice = slice(None)) -> FloatArray:
        truth, unexplained = self.truth
        return np.asarray((answers - truth[:, rounds]) ** 2 + unexplained[:, None])


@dataclass(frozen=True, eq=False)
class Scores:
    """A plan's errors on consecutive blocks of rows."""

    errors: FloatArray  # (blocks,) The weighted mean over the targets.
    # By target, where there are allowed misses: the miss kept in a share of every block.
    kept_miss: FloatArray = field(default_factory=lambda: np.zeros(0))
    linear_mse: float | None = None  # The line's, where the plan answers with another model.

    @classmethod
    def of(
        cls,
        squares: Sequence[FloatArray],
        weights: FloatArray,
        share: FloatArray | float | None = None,
    ) -> "Scores":
        """Sum up each block's squared misses, (targets, rounds), in which NaN is not scored."""
        errors = pooled(block_errors(squares), weights)
        if share is None:
            return cls(errors)
        worst = np.zeros(len(weights))
        for block in squares:
            rank = np.ceil(share * np.count_nonzero(~np.isnan(block), axis=1) - 1e-9).astype(int)
            worst = np.fmax(worst, np.sort(block, axis=1)[np.arange(len(block)), rank - 1])
        return cls(errors, np.sqrt(worst))

    @property
    def mse(self) -> float:
        return float(self.errors.mean())


def block_errors(squares: Sequence[FloatArray]) -> FloatArray:
    """Return the mean squares as (blocks, targets), with NaN where a target is never known."""
    known = np.array([np.count_nonzero(~np.isnan(block), axis=1) for block in squares])
    sums = np.array([np.nansum(block, axis=1) for block in squares])
    return np.where(known > 0, sums / known.clip(1), np.nan)


def pooled(errors: FloatArray, weights: FloatArray) -> FloatArray:
    """Return each block's weighted mean over the targets that are known in it."""
    means: FloatArray = np.nan_to_num(errors) @ weights / (~np.isnan(errors) @ weights).clip(1e-300)
    return means


def evaluate(
    problem: Problem,
    plan: Plan,
    streams: Streams,
    rows: Series | None = None,
    share: float | None = None,
    edges: Sequence[int | None] = (0, None),
) -> Scores:
    """Return the plan's error on each block between `edges`, with the network's noise and losses.

    The rows are by default the training rows. The formula holds for an untimed regression that
    takes the mean for a silent sensor, on rows whose moments say all. It cannot tell the miss that
    is kept in a `share` of the rounds.
    """
    log = problem.log
    cuts = [slice(*ends) for ends in pairwise(edges)]
    plain = not (plan.timed or plan.estimator.remembers or share) and plan.model_name == "linear"
    plain &= plan.prediction_exact or problem.fusion.fill != "refit"
    if rows and log and log.replayed:
        plain &= not (rows.noisy or np.isnan(rows.x).any())

    def moments() -> list[Moments]:
        if rows is None or log is None:
            return [problem.moments]
        return once(problem, (rows, *edges), lambda: [log.moments_of(rows[cut]) for cut in cuts])

    def squares(rows: Series | None) -> FloatArray:
        """Return the squared misses as (targets, copies, rounds)."""
        trials = copies(problem, plan.rules, streams, rows)
        return np.stack([t.squared_misses(t.fused(plan.estimator).answers) for t in trials], 1)

    if plain:
        loaded = under_load(problem, plan.replicas)
        return Scores(np.array([_formula(loaded, plan, each) for each in moments()]))
    if rows and log and not log.replayed:  # Gaussian rows stand in for each block.
        drawn = (once(problem, (Series, each), partial(_gaussian_rows, each)) for each in moments())
        blocks = list(map(squares, drawn))
    else:
        whole = squares(rows)
        blocks = [whole[..., cut] for cut in cuts]
    blocks = [block.reshape(len(block), -1) for block in blocks]
    return Scores.of(blocks, problem.moments.target_weights, share)


def _formula(loaded: Problem, plan: Plan, moments: Moments) -> float:
    """Return the closed form's error on rows with other moments than the training rows'."""
    trained = loaded.moments
    model = plan.model
    network = loaded.network
    gain, variance, bias, _ = Delivered.at(
        network.curves(max(plan.replicas.max(), 1)), plan.replicas
    )
    heard = network.noise.heard(network.costs.frames(plan.replicas))
    response = divided(gain, heard)
    # What a silent round costs depends on how far the rows are from the training mean.
    silence = response**2 * heard * (1 - heard)
    noise = np.maximum(noise_power(gain, variance) - silence * trained.covariance.diagonal(), 0.0)
    presence = 1.0 if moments.presence is None else moments.presence
    shift = moments.mean - trained.mean
    shared = lost_together(moments.covariance + np.outer(shift, shift), heard, network.costs)
    heard = heard * presence
    gain = gain * presence
    spread = moments.covariance.diagonal() + shift**2
    noise = presence * noise + response**2 * heard * (1 - heard) * spread
    off = model.predict(trained.mean + presence * bias + gain * shift) - moments.target_means
    errors = moments.error_variance(model.matrix * gain) + model.matrix**2 @ noise + off**2
    return float(trained.target_weights @ (errors + shared_power(model.matrix * gain, shared)))


def copies(
    problem: Problem,
    rules: Sequence[Rule],
    streams: Streams,
    rows: Series | None,
    fitted_rounds: int = 0,
) -> list[Trial]:
    """Return trials to score a plan on, each with its own noise and losses.

    With `fitted_rounds` they are about so many in all, to fit a model to, and have other noise.
    """
    rounds, first = (fitted_rounds, 0) if fitted_rounds else (_SCORED_ROUNDS, _MOST_COPIES)
    rows = rows or training_rows(problem)
    noise = problem.network.noise
    as_logged = rows.noisy and noise.delivery.min() == 1 and not noise.frame_variance.any()
    count = 1 if as_logged else int(np.clip(rounds // len(rows), 1, _MOST_COPIES))
    return [
        Trial(problem, rules, replace(streams, repeat=first + copy), rows) for copy in range(count)
    ]


def _gaussian_rows(moments: Moments) -> Series:
    root = covariance_root(moments.joint_covariance)
    sensors = len(moments.names)
    count = min(_STAND_IN_ROWS, _STAND_IN_VALUES // len(root) + 100)
    drawn = Streams().get("independent rows").standard_normal((count, len(root))) @ root.T
    drawn += np.append(moments.mean, moments.target_means)
    if moments.presence is not None:
        uniform = Streams().get("independent gaps").random((count, sensors))
        drawn[:, :sensors][uniform >= moments.presence] = np.nan
    y = drawn[:, sensors:] if moments.cross.ndim > 1 else drawn[:, sensors]
    return Series(drawn[:, :sensors], y, np.zeros(count, dtype=int), persistence=0.0)


def is_exact(problem: Problem, sensor: int, share: float = 1.0) -> bool:
    """Tell whether a sensor's readings are its true values, and this share arrive as they left."""
    noise = problem.network.noise
    added = (noise.reading_variance + noise.offset_variance)[sensor] * (
        not training_rows(problem).noisy
    )
    return bool(
        noise.delivery[sensor] >= share
        and not added
        and not problem.network.wiring[sensor].distorted
    )


def guaranteed_targets(problem: Problem, plan: Plan, within: Sequence[float] | None) -> list[str]:
    """Return the targets that never pass their allowed miss, while in range and free to send."""
    moments = problem.moments
    kept = []
    for target, sensor in moments.sensor_targets.items() if within else ():
        rule = plan.rules[sensor]
        weights = plan.model.matrix[target]
        follows = rule.replicas and rule.every == rule.level_smoothing == 1 and rule.holds
        alone = np.allclose(weights, np.arange(len(weights)) == sensor, rtol=0, atol=1e-9)
        worst = (rule.deadband or 0) + plan.quantisers[sensor].step / 2
        as_sent = is_exact(problem, sensor) and plan.estimator.setting("tracked") is None
        if within and follows and alone and as_sent and worst <= within[target]:
            kept.append(moments.target_names[target])
    return kept
