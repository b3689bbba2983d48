"""Informed protection: the copies that each bit is given."""

from collections.abc import Iterator

from sensimnet.report.blocks import Block, Column, Row, Topic, listing
from sensimnet.report.comparison import Comparison
from sensimnet.report.sentences import Sentences

say = Sentences(__name__)

_MOST_ROWS = 8


def _blocks(study: Comparison) -> Iterator[Block]:
    entries = [study.plan, *sorted(study.feasible, key=lambda entry: entry.score)]
    entry = next((each for each in entries if each.first.bit_copies), None)
    if entry is None:
        return
    plan = entry.first
    rows = [
        Row([name, f"{count:,}", ", ".join(map(str, copies))])
        for name, count, copies in zip(
            plan.sensors, plan.replicas or [], plan.bit_copies or [], strict=True
        )
        if copies
    ]
    yield say("table", study, row=plan)
    columns = [Column("Sensor", numeric=False), Column("Replicas")]
    columns.append(Column("Copies, from the top bit down", numeric=False))
    yield from listing(columns, rows, "sensors", _MOST_ROWS)


TOPIC = Topic("The copies of each bit", _blocks)
