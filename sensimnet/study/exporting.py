"""Choosing the one plan of a study that leaves it: for `--export`, or for Python."""

from collections.abc import Mapping

from sensimnet.core.errors import InputError
from sensimnet.core.plan import Plan
from sensimnet.export.plan_file import read_plan
from sensimnet.study.cells import PlannedCell
from sensimnet.study.experiment import Experiment
from sensimnet.study.installation import installed
from sensimnet.study.results import PlanResults, StoredResults


def recommended_plan(results: StoredResults) -> Plan | None:
    """Return the plan to deploy. One that cannot be saved is gone from results that were."""
    row = getattr(results, "recommended", None)
    return row and (read_plan(row.plan) if row.plan else row._unsaved_plan)


def plan_to_export(results: PlanResults, planned: Mapping[PlannedCell, Experiment]) -> Plan:
    """Return the recommendation, unless one policy and one budget were asked for."""
    cells = [cell for cell in planned if cell.repeat == 0]
    listed = results.scenario["run"]["policies"]
    asked = [cell for cell in cells if not cell.given or cell.policy in listed] or cells
    if len(asked) == 1:
        [cell], experiment = asked, planned[asked[0]]
        if cell.plan is None:
            raise InputError(f"There is no plan to export. {cell.reason}")
        return installed(cell, experiment.problem(experiment.deployment(0)), experiment)
    if plan := recommended_plan(results):
        return plan
    cures = [f"--set {key}={value}" for key, value in planned[cells[0]].sweep.items()]
    raise InputError(
        "--export writes one plan, and this study recommends none. Choose one, as with: "
        + " ".join(cures or [f"--policy {asked[-1].policy}"])
    )
