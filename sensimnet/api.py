"""The public names."""

import io
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from sensimnet import planning, report
from sensimnet.core.aliases import Overrides
from sensimnet.core.errors import InputError
from sensimnet.core.streams import Streams
from sensimnet.field.plan_file import InstalledPlan, load_plan_file
from sensimnet.learning.from_arrays import learn
from sensimnet.planning import Policy, Problem, arguments, controller, policy
from sensimnet.planning.limits import Limits
from sensimnet.rules import Rule, rule
from sensimnet.scenario.aims import delay_rounds
from sensimnet.scenario.loading import Source, load
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment, prepare
from sensimnet.study.exporting import installed, recommended_plan
from sensimnet.study.results import StoredResults, read_results
from sensimnet.study.studies import ready_plan_study, require_feasible, run_study
from sensimnet.study.workers import Workers

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

__all__ = [
    "Budget",
    "Plan",
    "Problem",
    "Results",
    "Rule",
    "allocate",
    "controller",
    "learn",
    "load_plan",
    "load_problem",
    "load_results",
    "policy",
    "rule",
    "run",
    "simulate",
]

Budget = Limits  # What a policy is handed as its `budget`.
Plan = InstalledPlan
Place = str | os.PathLike[str]
# Where each loaded problem came from, which its plans' files record.
_sources: WeakKeyDictionary[Problem, Experiment] = WeakKeyDictionary()


class Results:
    """The results of a study, from `run` or `load_results`. Printed, they are a table."""

    def __init__(self, stored: StoredResults) -> None:
        self._stored = stored

    @property
    def warnings(self) -> list[str]:
        """What to know before trusting the figures."""
        return list(self._stored.warnings)

    @property
    def recommended(self) -> Plan | None:
        """The plan to deploy. A sweep has none, nor has a study of learners."""
        return recommended_plan(self._stored)

    def to_dict(self) -> dict[str, Any]:
        """Return all that `results.json` holds."""
        return self._stored.model_dump(mode="json")

    def to_frame(self, summary: bool = False) -> "pd.DataFrame":
        """Return the rows with their fields as columns; with `summary`, the means over repeats."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["summary" if summary else "results"])

    def plot(self) -> "Figure":
        """Return the main figure: error against energy, or against what was swept."""
        from sensimnet.report.style import figure_bytes

        figure = report.main_figure(self._stored)
        # A notebook shows a figure that pyplot never saw only if the figure can draw itself.
        vars(figure)["_repr_png_"] = partial(figure_bytes, figure, "png")
        return figure

    def save(self, folder: Place) -> None:
        """Write `results.json`, the tables, the figures and `report.html` to a folder."""
        report.save(self._stored, Path(folder))

    def __repr__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        report.print_results(self._stored, Console(file=text, width=80, force_jupyter=False))
        return text.getvalue() + "".join(f"Warning: {warning}\n" for warning in self.warnings)

    def _repr_html_(self) -> str:
        return report.html_table(self._stored)


def run(
    scenario: Source = "power-plant",
    overrides: Overrides = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Plan and simulate a scenario: a file, a shipped one or a dict of tables. Nothing is written.

    `overrides` sets keys, dotted as in TOML: `{"run.rounds": 500}`. `jobs` is the number of
    processes, and `scheduler` the address of a Dask cluster to use instead.
    """
    stored = run_study(load(scenario, overrides), Workers(jobs, scheduler))
    require_feasible(stored)
    return Results(stored)


def simulate(
    scenario: Source,
    plan: Plan,
    overrides: Overrides = None,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Results:
    """Simulate one plan as it is, in a scenario that has its sensors and needs no budget.

    The results have one row, or one for each repeat and point of a sweep.
    """
    stored = ready_plan_study(scenario, overrides, plan, Workers(jobs, scheduler))
    require_feasible(stored)
    return Results(stored)


def load_results(folder: Place) -> Results:
    """Read the results that a command, or `Results.save`, wrote to a folder."""
    return Results(read_results(Path(folder)))


def load_plan(path: Place) -> Plan:
    """Read the plan that `Plan.save`, `sensimnet plan --export` or `sensimnet run` wrote."""
    return load_plan_file(Path(path))


def load_problem(scenario: Source, overrides: Overrides = None) -> Problem:
    """Return what a policy sees of a scenario: of its first repeat, and first point of a sweep."""
    experiment = prepare(load(scenario, overrides))[0]
    problem = experiment.problem_in(repeat=0)
    _sources[problem] = experiment
    return problem


def allocate(
    problem: Problem,
    replicas: int | None = None,
    policy: str | Policy = "optimal",
    *,
    energy_mj: float | None = None,
    target_mse: float | None = None,
    lifetime_days: float | None = None,
    frames: float | None = None,
    nodes: int | None = None,
    delay_s: float = 0,
    seed: int = 0,
) -> Plan:
    """Return a policy's plan under one budget; `lifetime_days` and `nodes` may stand beside it.

    `delay_s` is for the policy `batched`, and `seed` for a policy that takes `rng`. An impossible
    budget raises `InputError`.

    >>> problem = Problem.from_model([3, 9, 7, 4], noise_variance=[2, 2, 4, 4])
    >>> allocate(problem, 40, policy="greedy").replicas.tolist()
    [4, 13, 15, 8]
    """
    kinds = {
        "replicas": replicas,
        "frames": frames,
        "energy_mj": energy_mj,
        "target_mse": target_mse,
    }
    beside: dict[str, Any] = {"lifetime_days": lifetime_days, "nodes": nodes}
    given = [(kind, value) for kind, value in kinds.items() if value is not None]
    given = given or [(kind, value) for kind, value in beside.items() if value is not None][:1]
    if len(given) != 1:
        raise InputError(
            "Give one budget: replicas, frames, energy_mj, target_mse, lifetime_days or nodes. "
            "Only lifetime_days and nodes may stand beside another."
        )
    beside.pop(given[0][0], None)
    if delay_s := arguments.number(delay_s, "delay_s"):
        beside["delay"] = delay_rounds(problem.costs.period_s, delay_s, "delay_s")
    budget = planning.Budget(*given[0], **beside)
    plan = planning.allocate(problem, budget, policy, Streams(seed))
    cell = PlannedCell(policy.name if isinstance(policy, Policy) else policy, budget, 0, plan)
    return installed(cell, problem, _sources.get(problem))
