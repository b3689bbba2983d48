"""What a controller's changes of plan bought."""

from collections.abc import Iterator

from sensimnet.report.blocks import Block, Finding, Rank, Topic
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences

say = Sentences(__name__)

_MOST_TOLD = 3


def _is_controller(entry: Entry) -> bool:
    return any(row.mean_replicas for row in entry.rows)


def _lives(study: Comparison) -> Iterator[tuple[Entry, str]]:
    """Hold each controller against the baseline, or else the best plan that never changes."""
    told = set()
    for contest in dict.fromkeys([study.focus, *study.decided]):
        steady = [each for each in contest.feasible if not _is_controller(each)]
        other = study.baseline(contest) or min(steady, key=lambda each: each.score, default=None)
        for entry in filter(_is_controller, contest.feasible):
            if other and other is not entry and entry.name not in told and entry.lifetime_days:
                told.add(entry.name)
                yield entry, say("life", study, contest=contest, entry=entry, other=other)


def _findings(study: Comparison) -> Iterator[Finding]:
    for entry, sentence in _lives(study):
        if entry.name == "battery-aware":
            yield Rank.VERDICT, sentence


def _blocks(study: Comparison) -> Iterator[Block]:
    if any(map(_is_controller, study.feasible)):
        yield say("method", study)
        yield from [sentence for _, sentence in _lives(study)][:_MOST_TOLD]


TOPIC = Topic("Controllers", _blocks, _findings)
