"""The network: the plan on the ground, each node's air time and harvest, and the lost frames."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING

from sensimnet.core.aliases import ByName
from sensimnet.core.units import SECONDS_PER_DAY
from sensimnet.report.blocks import (
    Block,
    Chart,
    Finding,
    Rank,
    Row,
    Table,
    Topic,
    listing,
)
from sensimnet.report.comparison import Comparison, Contest
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import look_of
from sensimnet.report.words import (
    capitalised,
    number,
    percent,
)
from sensimnet.study.results import NodeRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure

say = Sentences(__name__)

_BINDS = 0.9  # Thresholds and periods come in steps, so a plan may stop this far short of a limit.
_EMPTY = "#eceff2"  # The part of a bar that is left.
_CAUSES = {
    "link_loss": "#332288",
    "collision": "#cc6677",
    "channel_busy": "#ddcc77",
    "queue_full": "#44aa99",
    "late": "#88ccee",
    "unreachable": "#882255",
    "dead_node": "#333333",
}


def plan_map(
    study: Comparison, label: str, values: Mapping[str, float], more_is_better: bool = False
) -> Figure:
    """Draw the plan's nodes, each coloured by its value."""
    from sensimnet.report.maps import map_figure

    fusion_node = str(study.setting("network.fusion_node") or "fusion")
    return map_figure(study.plan.first, fusion_node, label, values, more_is_better)


def _map(study: Comparison) -> Iterator[Block]:
    plan = study.plan
    unplaced = [name for name, node in plan.nodes.items() if node.position_m is None]
    if len(unplaced) == len(plan.nodes):
        return
    if plan.run and not plan.deaths:
        draw = partial(
            plan_map, study, "Energy of the node a round (mJ)", plan.rows[0].node_energy_mj
        )
    else:  # Batteries that ran out have all spent the same: it is their lives that differ.
        unit, length = study.life_unit
        lives = {n: x.lifetime_days / length for n, x in plan.nodes.items() if x.lifetime_days}
        draw = partial(plan_map, study, f"Battery life of the node ({unit})", lives, True)
    yield Chart("map", draw, say("caption", study, unplaced=unplaced))


def _nodes(study: Comparison) -> Iterator[Block]:
    """List the nodes that are on LoRaWAN or harvest, the shortest life first."""
    limit = study.plan.first.duty_cycle_limit

    def row(name: str, node: NodeRecord) -> Row:
        duty = node.duty_cycle
        cause = "too little harvest" if node.harvest_mw else "charge"
        cause = "shelf life" if node.lifetime_days == node.shelf_days else cause
        cells = {
            "Node": name,
            "Spreading\nfactor": number(node.spreading_factor, 1),
            "Full frame\nms": number(node.airtime_ms, 3),
            "On air\ns a day": number(duty and SECONDS_PER_DAY * duty, 3),
            "Of the limit": percent(limit and duty and duty / limit),
            "Busiest hour\ns": number(node.busiest_hour_s, 3),
            "Busiest day\ns": number(node.busiest_day_s, 3),
            "Harvest\nmW": number(node.harvest_mw, 3),
            "Planned use\nmW": number(node.planned_mw, 3),
            "Store needed\nmAh": number(node.needed_mah, 3),
            "Live\nof the run": percent(node.live_share),
            f"Life\n{study.life_unit[0]}": study.life(node.lifetime_days),
            "Ended by": cause if node.lifetime_days else None,
        }
        return Row(cells)

    nodes = sorted(study.plan.nodes.items(), key=lambda pair: pair[1].lifetime_days or math.inf)
    if any(node.airtime_ms or node.harvest_mw for _, node in nodes):
        yield say("nodes", study)
        yield from listing(Table([row(name, x) for name, x in nodes if x.installed]), "nodes")


def _airtime_findings(study: Comparison) -> Iterator[Finding]:
    plan = study.plan
    duty = {name: node.duty_cycle or 0.0 for name, node in plan.nodes.items() if node.airtime_ms}
    if not duty:
        return
    frame_ms = {name: plan.nodes[name].airtime_ms or 0.0 for name in duty}
    if dwell_ms := plan.first.dwell_ms:
        longest = max(duty, key=frame_ms.__getitem__)
        text = say("dwell", study, node=longest, ms=frame_ms[longest], most=dwell_ms)
        yield Rank.CAUTION if frame_ms[longest] > dwell_ms else Rank.DETAIL, text
    if not (limit := plan.first.duty_cycle_limit):
        return
    yield Rank.CAUTION, say("held_back", study)
    needs_s = {name: frame_ms[name] / 1000 / limit for name in duty if not duty[name]}
    silent = [name for name in needs_s if needs_s[name] > study.period_s(plan)]
    if silent and not (plan.timed or plan.given):
        yield Rank.CAUTION, say("silent", study, nodes=silent, s=max(needs_s.values()))
    else:
        busiest = max(duty, key=duty.__getitem__)
        share = duty[busiest] / limit
        binds = share >= _BINDS or (plan.run and plan.run.held_back_rounds)
        text = say("used", study, node=busiest, share=share, binds=binds)
        yield Rank.CAUTION if binds else Rank.DETAIL, text


def _lost_shares(entry: Entry) -> ByName:
    frames = entry.mean("frames") or 1.0
    return {cause: count / frames for cause, count in entry.means("lost_frames").items()}


def _losses(study: Comparison) -> Iterator[Block]:
    """List the plans in view; and those of the sweep point that loses most, if another."""
    focus = study.focus
    worst = max(
        [focus, *study.along_sweep(focus)] if focus.sweep else [focus],
        key=lambda one: fmean(sum(_lost_shares(entry).values()) for entry in one.feasible),
    )
    groups = {worst: study.beside(worst)} | {focus: study.shown}
    causes = sorted(
        {cause for group in groups.values() for e in group for cause in _lost_shares(e)}
    )
    labels = {cause: capitalised(cause.replace("_", " ")) for cause in causes}
    key = {labels[cause]: _CAUSES.get(cause) or look_of(cause).colour for cause in causes}

    def row(contest: Contest, entry: Entry) -> Row:
        lost = {labels[cause]: _lost_shares(entry).get(cause, 0.0) for cause in causes}
        cells = {"Plan": study.label(entry)} | {label: percent(lost[label]) for label in lost}
        cells["Delivered"] = percent(entry.mean("delivery_ratio"))
        cells["Delay\nms"] = number(entry.mean("latency_ms"), 3)
        bar = [*zip(lost.values(), key.values(), strict=True), (1 - sum(lost.values()), _EMPTY)]
        return Row(cells, capitalised(contest.label), bar=bar)

    if causes:
        yield say("losses", study)
        yield Table([row(one, entry) for one, group in groups.items() for entry in group], key=key)


MAP = Topic("The network", _map, charts=["map"])
NODES = Topic("Each node", _nodes, _airtime_findings, needs="policies")
LOSSES = Topic("Lost frames", _losses)
