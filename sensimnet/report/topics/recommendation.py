"""The plan: its miss, its cost and its saving; what else could be had; and how to set it up."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from sensimnet.core.aliases import Texts
from sensimnet.report.blocks import (
    Block,
    Chart,
    Code,
    Download,
    Facts,
    Finding,
    Links,
    Rank,
    Row,
    Table,
    Topic,
    listing,
)
from sensimnet.report.charts import (
    error_label,
    laid_out,
    new_figure,
    set_axis,
    spans_decades,
)
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import MUTED, TEXT_PT
from sensimnet.report.topics import frontier, model, overview
from sensimnet.report.words import (
    joined,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

say = Sentences(__name__)

_CELL_KEYS = ("battery", "battery_mah", "self_discharge_per_year")
_RING = {"boxstyle": "circle,pad=0.2", "fc": "w", "ec": MUTED}
_MOST_ALIKE = 100  # Sensors that are named on one line.


def facts(study: Comparison, brief: bool = False) -> Facts:
    """Return the plan's figures; if `brief`, only those that a terminal opens with."""
    plan = study.plan
    chosen = study.recommendation
    values = {
        "Recommended" if chosen else "Leading": say("plan", study, brief=brief),
        "Alarms": say("alarms", study),
        "Allowed miss": say("within", study),
        "Brier score" if study.alarm else "Typical miss": say("miss", study),
        "Model": model.fact(study),
        "Battery": say("battery", study, brief=brief),
        "Delay": say("delay", study, other=study.roles.get("live")),
        "Energy": "" if brief else say("energy", study),  # A terminal has it in the table.
    }
    if baseline := study.roles.get("baseline"):
        values["Saving"] = say("saving", study, other=baseline)
    if not brief:
        cell = {key: study.setting(f"nodes.{key}", plan) for key in _CELL_KEYS}
        values |= {"That life assumes": say("assumes", study, **cell), "Why": chosen and chosen.why}
    return Facts(values)


def _plan_findings(study: Comparison) -> Iterator[Finding]:
    plan = study.plan
    chosen = study.recommendation
    mean_only = plan.mean("mean_only_mse")
    if chosen:
        yield Rank.FIRST, chosen.contradiction
        yield Rank.FIRST, say("aim_missed", study)
        yield Rank.ANSWER, say("answer", study)
        yield Rank.CAUTION, say("passed_over", study)
    if not any(plan.readings) or (mean_only and plan.mse >= 0.99 * mean_only):
        yield Rank.FIRST, say("no_better", study, mean_only=mean_only)


def plan_files(study: Comparison) -> Texts:
    """Return the files of the recommendation and its alternatives, by name."""
    rows = {"plan": study.recommendation} | {one.name: one.cell for one in study.alternatives}
    return {
        f"{name}.json": json.dumps(row.plan, indent=1) + "\n"
        for name, row in rows.items()
        if row and row.plan
    }


def _alternatives(study: Comparison) -> Iterator[Block]:
    if not study.alternatives:
        return
    entries = sorted([study.plan, *study.alternatives], key=attrgetter("energy_mj"))
    yield say("alternatives", study)
    yield overview.results_table(study, {"": entries}, brief=True)
    yield Chart("alternatives", partial(_life_against_miss, study, entries), say("chart", study))
    yield Links(
        {
            f"{entry.name}.json": say("alternative", study, entry=entry)
            for entry in study.alternatives
            if entry.cell.plan
        }
    )


def _life_against_miss(study: Comparison, entries: list[Entry]) -> Figure:
    """Draw the plans' lives against their misses, where all have a life, and their messages."""
    unit, length = study.life_unit
    view = study.views[0] if study.within else study.views[-1]
    entries = sorted(entries, key=lambda entry: view.error(entry) or 0.0, reverse=True)
    misses = [view.measure.value(view.error(entry) or 0.0) for entry in entries]
    lives = [entry.lifetime_days / length for entry in entries if entry.lifetime_days]
    heights = {f"Battery life ({unit})": lives} if len(lives) == len(entries) else {}
    if study.counts_messages or not heights:
        heights["Messages a day"] = list(map(study.messages_a_day, entries))

    figure, panels = new_figure(0.6, *[1.5] * len(heights))
    for axes, (label, values) in zip(panels, heights.items(), strict=True):
        axes.plot(misses, values, color=MUTED, lw=0.8)
        for entry, x, y in zip(entries, misses, values, strict=True):
            if entry is study.plan:
                star = frontier.draw_star(axes, x, y)
            else:
                axes.text(x, y, entry.name[-1], ha="center", va="center", size=TEXT_PT, bbox=_RING)
        axes.set_ylim(0, 1.15 * max(values))  # From nought, so that a small gain looks small.
        axes.margins(x=0.1)
        axes.grid(axis="y")
        set_axis(axes, "y", label)
    set_axis(axes, "x", error_label(view.measure, view.name), spans_decades(misses, ratio=8))
    return laid_out(figure, star)


def sensor_table(study: Comparison) -> Table:
    """Return what the sensors that are awake do, in plain words. Those alike share a line."""
    plan = study.plan
    stored = study.recommendation and study.recommendation.plan
    readings = dict(zip(plan.first.sensors, plan.readings, strict=True))
    node_of = {sensor: name for name, node in plan.nodes.items() for sensor in node.sensors}
    shares = {one["sensor"]: one["sending_share"] for one in stored["sensors"]} if stored else {}
    alike = defaultdict(list)
    for sensor in sorted(filter(readings.get, readings), key=lambda name: -readings[name]):
        rule = plan.first.rule_sentences.get(sensor)
        does = say("rule", study, rule=rule, readings=readings[sensor], share=shares.get(sensor))
        node = node_of.get(sensor, sensor)
        alike[does].append(sensor if node == sensor else f"{sensor} (on {node})")
    rows = [
        Row({"Sensors": joined(sensors, _MOST_ALIKE), "What each does": does})
        for does, sensors in alike.items()
    ]
    asleep = [sensor for sensor, count in readings.items() if not count]
    absent = [name for name, node in plan.nodes.items() if not node.installed]
    return Table(rows, [say("idle", study, asleep=asleep, absent=absent)])


def _devices(study: Comparison) -> Iterator[Block]:
    yield from listing(sensor_table(study), "lines")
    if text := plan_files(study).get("plan.json"):
        yield Download("plan.json", text, say("file", study))
        yield Code(say("commands", study).replace("; ", "\n"))


PLAN = Topic("The plan", lambda study: [facts(study)], _plan_findings)
ALTERNATIVES = Topic("What else you could have", _alternatives, charts=["alternatives"])
DEVICES = Topic("What to set on each device", _devices)
