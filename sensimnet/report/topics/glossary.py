"""What a newcomer needs to know: the set-up, and what each name stands for."""

from collections.abc import Iterator

from sensimnet.report.blocks import Block, Facts, Topic
from sensimnet.report.comparison import Comparison
from sensimnet.report.sentences import Sentences

say = Sentences(__name__)


def _blocks(study: Comparison) -> Iterator[Block]:
    yield say("story", study)
    given = {entry.name: entry.given for entry in study.entries}
    meanings = {name: say("meaning", study, name=name, given=given[name]) for name in given}
    yield Facts(meanings, {name: study.looks[name].colour for name in given})


TOPIC = Topic("What is compared", _blocks, needs="nothing")
