"""The plan on the ground."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from sensimnet.report.blocks import Block, Chart, Topic
from sensimnet.report.comparison import Comparison
from sensimnet.report.sentences import Sentences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

say = Sentences(__name__)


def plan_map(
    study: Comparison, label: str, values: Mapping[str, float], more_is_better: bool = False
) -> "Figure":
    """Draw the plan's nodes, each coloured by its value."""
    from sensimnet.report.charts.maps import Shading, map_figure

    fusion_node = str(study.setting("network.fusion_node") or "fusion")
    return map_figure(study.plan.first, fusion_node, Shading(label, values, more_is_better))


def _blocks(study: Comparison) -> Iterator[Block]:
    plan = study.plan
    nodes = plan.first.nodes or {}
    unplaced = [name for name, node in nodes.items() if node.position_m is None]
    if len(unplaced) == len(nodes):
        return
    spent = plan.runs[0].node_energy_mj if plan.runs else None
    if spent and not plan.deaths:
        draw = partial(plan_map, study, "Energy of the node a round (mJ)", spent)
    else:  # Batteries that ran out have all spent the same: it is their lives that differ.
        lives = {name: node.lifetime_days for name, node in nodes.items() if node.lifetime_days}
        draw = partial(plan_map, study, "Battery life of the node (days)", lives, True)
    yield Chart("map", draw, say("caption", study, plan=plan, unplaced=unplaced))


TOPIC = Topic("The network", _blocks, charts=("map",))
