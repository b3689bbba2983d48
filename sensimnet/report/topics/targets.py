"""A field: each target's own error, on the map where there is one."""

import math
from collections.abc import Iterator
from functools import partial
from statistics import fmean

from sensimnet.report.blocks import Block, Chart, Column, Row, Segment, Topic, listing
from sensimnet.report.charts.axes import with_unit
from sensimnet.report.comparison import Comparison
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import RECOMMENDED, look_of
from sensimnet.report.topics.network import plan_map
from sensimnet.report.words import NO_VALUE, number

say = Sentences(__name__)

_MOST_OPEN = 10  # Targets; the rest are folded away.


def _blocks(study: Comparison) -> Iterator[Block]:
    plan = study.plan
    repeats = [row.mse_by_target for row in plan.runs if row.mse_by_target]
    if not repeats or len(repeats[0]) < 2:
        return
    errors = {target: fmean(one[target] for one in repeats) for target in repeats[0]}
    order = sorted(errors, key=lambda target: -errors[target])
    yield say("spread", study, plan=plan, errors=errors, order=order)
    by_node = {
        name: math.sqrt(max(own))
        for name, node in (plan.first.nodes or {}).items()
        if node.position_m and (own := [errors[one] for one in node.sensors if one in errors])
    }
    if by_node:
        label = with_unit("RMSE of the node's own value", study.unit)
        yield Chart("map-error", partial(plan_map, study, label, by_node), say("caption", study))
    read = dict(zip(plan.first.sensors, plan.readings, strict=True))

    def row(target: str) -> Row:
        share = math.sqrt(errors[target] / (errors[order[0]] or 1.0))
        is_read = NO_VALUE if target not in read else "yes" if read[target] else "no"
        cells = [target, is_read, number(math.sqrt(errors[target]), 3), number(errors[target])]
        return Row(cells, bar=[Segment(0, share, look_of(RECOMMENDED).colour)])

    columns = [Column("Target", numeric=False), Column("Is it read?")]
    columns += [Column("RMSE", study.unit), Column("MSE")]
    yield from listing(columns, list(map(row, order)), "targets", _MOST_OPEN)


TOPIC = Topic("Each target", _blocks, charts=("map-error",))
