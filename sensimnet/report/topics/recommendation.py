"""The plan: what each sensor does, the typical miss, energy, battery life and the saving."""

from collections.abc import Iterator

from sensimnet.report.blocks import (
    Block,
    Column,
    Facts,
    Finding,
    Group,
    Links,
    Rank,
    Row,
    Table,
    Topic,
    listing,
)
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import RULE_FIELDS
from sensimnet.report.sentences import Sentences

say = Sentences(__name__)

_MOST_OPEN = 20  # Sensors; the rest are folded away.
_FAR = 1.5  # An MSE that is this many times the expected one, or this part of it, is far from it.


def facts(study: Comparison, brief: bool = False) -> Facts:
    """Return the plan's figures; if `brief`, only those that a terminal opens with."""
    plan, chosen = study.plan, study.recommendation
    values = {
        "Recommended" if chosen else "Leading": say("plan", study, plan=plan, brief=brief),
        "Typical miss": say("miss", study, plan=plan),
        "Energy": say("energy", study, plan=plan),
        "Battery": say("battery", study, plan=plan, brief=brief),
        "Saving": say("saving", study, plan=plan, other=study.saved_against),
    }
    if brief:
        return Facts(values)
    assumes = say("assumes", study, plan=plan)
    return Facts({**values, "That life assumes": assumes, "Why": chosen.why if chosen else ""})


def sensor_table(study: Comparison) -> Table:
    """Return what each sensor that is awake does, in plain words."""
    row = study.plan.first
    node_of = {sensor: name for name, one in (row.nodes or {}).items() for sensor in one.sensors}
    shared = any(sensor != node for sensor, node in node_of.items())
    rows = []
    for place, (sensor, count) in enumerate(zip(row.sensors, row.replicas or [], strict=True)):
        if count:
            rule = {one: (values := getattr(row, one)) and values[place] for one in RULE_FIELDS}
            does = say("rule", study, plan=study.plan, readings=count, **rule)
            rows.append(Row([sensor, *[node_of.get(sensor, "")] * shared, does]))
    names = ["Sensor", *["Node"] * shared, "What it does"]
    return Table([Column(name, numeric=False) for name in names], [Group(rows)], [_idle(study)])


def _idle(study: Comparison) -> str:
    row = study.plan.first
    asleep = [name for name, n in zip(row.sensors, row.replicas or [], strict=True) if not n]
    absent = [name for name, node in (row.nodes or {}).items() if not node.installed]
    return say("idle", study, plan=study.plan, asleep=asleep, absent=absent)


def _blocks(study: Comparison) -> Iterator[Block]:
    yield facts(study)
    table = sensor_table(study)
    if rows := table.groups[0].rows:
        yield from listing(table.columns, rows, "sensors", _MOST_OPEN)
    yield from table.notes
    if study.recommendation and study.recommendation.plan:
        yield Links({"plan.json": say("file", study)})


def _findings(study: Comparison) -> Iterator[Finding]:
    plan = study.plan
    mean_only = plan.mean("mean_only_mse")
    if not any(plan.first.replicas or ()) or (mean_only and plan.mse >= 0.99 * mean_only):
        yield Rank.FIRST, say("no_better", study, plan=plan, mean_only=mean_only)
    if study.recommendation:
        expected = plan.expected_mse
        far = expected is not None and not expected / _FAR <= plan.mse <= expected * _FAR
        yield Rank.ANSWER, say("answer", study, plan=plan, far=far)
        yield Rank.CAUTION, say("aim_missed", study, plan=plan)


TOPIC = Topic("The plan", _blocks, _findings)
