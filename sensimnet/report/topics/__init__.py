"""The topics of the report, in the order of the page. docs/architecture.md says how to add one."""

from typing import NamedTuple

from sensimnet.report.blocks import Block, Finding, Rank
from sensimnet.report.comparison import Comparison
from sensimnet.report.topics import (
    accuracy,
    airtime,
    answer,
    bits,
    control,
    energy,
    frontier,
    glossary,
    learning,
    life,
    losses,
    model,
    network,
    overview,
    recommendation,
    record,
    savings,
    sensors,
    standing,
    supplies,
    sweep,
    targets,
    timeline,
)

TOPICS = (
    sweep.TOPIC,
    recommendation.TOPIC,
    answer.TOPIC,
    model.TOPIC,
    learning.TOPIC,
    frontier.TOPIC,
    targets.TOPIC,
    standing.TOPIC,
    accuracy.TOPIC,
    sensors.TOPIC,
    bits.TOPIC,
    control.TOPIC,
    energy.TOPIC,
    savings.TOPIC,
    network.TOPIC,
    airtime.TOPIC,
    supplies.TOPIC,
    life.TOPIC,
    losses.TOPIC,
    timeline.TOPIC,
    overview.TOPIC,
    glossary.TOPIC,
    record.TOPIC,
)

Sections = dict[str, list[Block]]  # By title.


def sections(study: Comparison) -> Sections:
    """Return the blocks of each topic that has any."""
    made = {t.title: list(filter(None, t.blocks(study))) for t in TOPICS if t.applies(study)}
    return {title: blocks for title, blocks in made.items() if blocks}


class Conclusion(NamedTuple):
    first: list[str]
    answer: str
    findings: list[Finding]  # The weightiest first.


def conclude(study: Comparison) -> Conclusion:
    """Return the answer, what must be said before it, and what else the reader should know."""
    found = [one for topic in TOPICS if topic.applies(study) for one in topic.findings(study)]
    found = sorted((one for one in found if one[1]), key=lambda one: one[0])
    first = [text for rank, text in found if rank == Rank.FIRST]
    return Conclusion(first, found[len(first)][1], found[len(first) + 1 :])
