"""What the recommendation saves, against the cheapest simple plan of the same error."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from sensimnet.core.errors import Infeasible
from sensimnet.core.intervals import margin_of_gaps
from sensimnet.core.plan import Plan
from sensimnet.planning.evaluate import Scores, block_edges, evaluate
from sensimnet.planning.frontier import Point
from sensimnet.study.aims import MARGIN, Aim
from sensimnet.study.cells import PlannedCell
from sensimnet.study.recommendation.choice import Chooser, spent_cell
from sensimnet.study.results.rows import BASELINES, RunRow

_SAME = 1.001  # Errors within this factor differ by rounding, and count as equal.


@dataclass(frozen=True)
class Baseline:
    """The plan that a saving is measured against."""

    cell: PlannedCell
    as_accurate: bool  # If not, it is the most accurate baseline plan, and there is no saving.
    margin_mse: float | None  # Half of the 95% interval of their difference, over blocks of rows.
    aim_mse: float  # The recommendation's error.
    tried: list[tuple[float, float]]  # The error and the energy of each baseline plan that was.

    def saving(self, ours: Any, theirs: Any) -> dict[str, object]:
        """Return the fields of the saving, from the two plans' rows.

        Its interval is the savings against the baseline plans at either end of the error's. Where
        none is as accurate as the lower end, the saving has no bound but 1.
        """
        ours_mj, theirs_mj = (
            getattr(row, "live_energy_mj", row.predicted_energy_mj) for row in (ours, theirs)
        )
        if not self.as_accurate or ours_mj is None or not theirs_mj:
            return {}
        saving = 1 - ours_mj / theirs_mj
        margin_mse = self.margin_mse
        source = (
            "frames"
            if ours.predicted_frames_per_round < theirs.predicted_frames_per_round
            else "readings"
        )
        fewer_nodes = theirs.sleep_mj - ours.sleep_mj > abs(theirs_mj - ours_mj) / 2
        fields = {"saving": saving, "saving_from": "nodes" if fewer_nodes else source}
        if margin_mse is None and isinstance(ours, RunRow):
            gaps = [one - other for one, other in zip(_live(theirs), _live(ours), strict=False)]
            margin_mse = margin_of_gaps(gaps)
        if margin_mse is None or not self.tried:
            return fields
        errors, energies = np.array(sorted(self.tried)).T
        ends = self.aim_mse * _SAME + np.array([margin_mse, -margin_mse])
        needed_mj = np.interp(ends, errors, np.minimum.accumulate(energies), left=np.inf)
        low, high = (
            1 - (1 - saving) * theirs.predicted_energy_mj / needed_mj.clip(1e-300)
        ).tolist()
        return fields | {"saving_ci95": (min(low, saving), max(high, saving))}


def find_baseline(chooser: Chooser, chosen: PlannedCell, held_out: bool) -> Baseline | None:
    """Search the baselines for the chosen plan's error: on held-out rows, or else as expected.

    They keep to the same lifetime and nodes. Under `within` they must keep to the same misses.
    """
    experiment = chooser.experiment
    problem = chooser.problem
    limits = chosen.budget
    share = limits.share

    @cache
    def scores(one: PlannedCell | Point) -> Scores:
        if not held_out:
            return one.expected
        rows = experiment.test_rows
        edges = block_edges(len(rows)) or (0, None)
        return evaluate(problem, _plan(one), experiment.streams(0), rows, share, edges)

    # A match is as accurate to within a margin, and so may its rival be.
    asked = chooser.limits.kind in ("match", "within")
    ours = scores(chosen)
    tried = []
    margin = MARGIN if asked else _SAME
    aim = Aim("match", most_mean=ours.mse * margin + 1e-12 * problem.moments.target_variance)
    if limits.within:
        aim = Aim("within", within=tuple(np.maximum(limits.within, ours.kept_miss)))

    def excess(one: PlannedCell | Point) -> float:
        tried.append((scores(one).mse, _plan(one).predicted_energy_mj))
        return aim.excess(scores(one))

    def rank(one: PlannedCell | Point) -> tuple[float, float]:
        return max(excess(one), 1), _plan(one).predicted_energy_mj

    names = [*["periodic"] * chosen.made.timed, *reversed(BASELINES)]
    names = (
        [experiment.baseline]
        if experiment.baseline
        else names + [each.name for each in experiment.given]
    )
    names = [name for name in names if not (asked and name == chosen.policy)]
    rows = [
        cell
        for cell in (*chooser.rows, chosen)
        if cell.policy in names and chooser.allows(cell, spending=False)
    ]
    best: PlannedCell | Point | None = min(rows, key=rank, default=None)
    # Where a row is already its policy's cheapest to meet the aim, hindsight may not undercut it.
    settled = {each.name for each in (*experiment.given, *experiment.policies * asked)}
    settled |= set(BASELINES if asked and chosen.made.timed else ())
    winner = experiment.policy("uniform")  # The policy of `best`, where that is a point.
    for name in [name for name in names if name not in settled]:
        with suppress(Infeasible):
            frontier = chooser.frontier(experiment.policy(name))
            below = _plan(best).predicted_energy_mj if best and excess(best) <= 1 else math.inf
            point = frontier.cheapest(excess, chooser.limits, exact=frontier.exact, below=below)
            winner = frontier.policy if point and (not best or rank(point) < rank(best)) else winner
            best = min([each for each in (best, point) if each], key=rank, default=None)
    if best is None:
        return None
    gaps = scores(best).errors - ours.errors
    cell = (
        spent_cell(winner, best)
        if isinstance(best, Point)
        else replace(best, matches={}, within_1_percent=None)
    )
    margin_mse = margin_of_gaps(gaps)
    return Baseline(cell, excess(best) <= 1, margin_mse, ours.mse, [] if asked else tried)


def _plan(one: PlannedCell | Point) -> Plan:
    return one.plan if isinstance(one, Point) else one.made


def _live(row: Any) -> list[float]:
    """Return the errors of the batches of rounds before the first death."""
    live = row.history.live_nodes
    whole = next((index for index, count in enumerate(live) if count < live[0]), len(live))
    return list(row.mse_batches[: len(row.mse_batches) * whole // len(live)])
