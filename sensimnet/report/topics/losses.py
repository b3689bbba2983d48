"""The frames that did not arrive, by cause."""

import zlib
from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from sensimnet.report.blocks import Block, Column, Group, Row, Table, Topic, stacked
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.words import capitalised, number

say = Sentences(__name__)

_COLOURS = {
    "link_loss": "#332288",
    "collision": "#cc6677",
    "channel_busy": "#ddcc77",
    "queue_full": "#44aa99",
    "late": "#88ccee",
    "unreachable": "#882255",
    "dead_node": "#333333",
}
_OTHER_COLOURS = ("#999933", "#117733", "#aa4499")


def _blocks(study: Comparison) -> Iterator[Block]:
    """List the plans in view; and those of the sweep point that loses most, if another."""
    focus = study.focus
    worst = max(
        [focus, *study.along_sweep(focus)] if focus.sweep else [focus],
        key=lambda one: fmean(sum(_lost_shares(entry).values()) for entry in one.feasible),
    )
    groups = {"": [study.plan]} if study.recommendation else {}
    groups |= {capitalised(one.label): study.beside(one) for one in (worst, focus)}
    shares = {entry: _lost_shares(entry) for entries in groups.values() for entry in entries}
    causes = sorted({cause for lost in shares.values() for cause in lost})
    if not causes:
        return
    key = {capitalised(cause.replace("_", " ")): _colour(cause) for cause in causes}

    def row(entry: Entry) -> Row:
        lost = [shares[entry].get(cause, 0.0) for cause in causes]
        arrived = entry.mean("delivery_ratio")
        cells = [entry.name, *(number(100 * share, 2) for share in lost)]
        cells += [number(arrived and 100 * arrived), number(entry.mean("latency_ms"), 3)]
        whole = [*lost, 1 - sum(lost)]
        return Row(cells, bar=stacked(whole, [*key.values(), "#eceff2"]))

    yield say("shares", study)
    columns = [Column("Policy", numeric=False), *(Column(label, "% lost") for label in key)]
    columns += [Column("Delivered", "%"), Column("Delay", "ms")]
    lines = [Group(list(map(row, entries)), label) for label, entries in groups.items()]
    yield Table(columns, lines, key=key)


def _colour(cause: str) -> str:
    """Return a cause's colour, which is the same in every report."""
    return _COLOURS.get(cause) or _OTHER_COLOURS[zlib.crc32(cause.encode()) % len(_OTHER_COLOURS)]


def _lost_shares(entry: Entry) -> dict[str, float]:
    lost: Counter[str] = Counter()
    for row in entry.runs:
        lost.update(row.lost_frames or {})
    frames = sum(row.frames or 0 for row in entry.runs)
    return {cause: count / frames for cause, count in lost.items() if count and frames}


TOPIC = Topic("Lost frames", _blocks)
