"""Who wins, how the user's own policies fare, and which differences are real."""

from collections import Counter
from collections.abc import Iterator

from sensimnet.report.blocks import Block, Column, Finding, Folded, Group, Rank, Row, Table, Topic
from sensimnet.report.comparison import Comparison, Contest
from sensimnet.report.differences import difference
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.style import is_built_in
from sensimnet.report.words import NO_VALUE, capitalised, number, quoted, signed

say = Sentences(__name__)

_MOST_ROWS = 200
_MOST_OWN = 3


def _findings(study: Comparison) -> Iterator[Finding]:
    best, rival = study.best, study.rival
    level = [name for name, count in study.wins.items() if count == study.wins[study.winner]]
    level.sort(key=lambda name: name != study.winner)
    names = dict.fromkeys(entry.name for entry in study.feasible if not entry.given)
    own = [name for name in names if not is_built_in(name)]
    gap = rival and difference(best, rival)
    pair = {"entry": best, "other": rival, "gap": gap, "own": own}
    asked = own or study.setting("run.baseline") or not study.recommendation
    worth_saying = Rank.VERDICT if asked else Rank.REMARK if rival else Rank.DETAIL
    yield worth_saying, say("verdict", study, level=level, tie=_tie(study, level), **pair)
    told = {best.name, rival and rival.name}
    for name in [name for name in own if name not in told][:_MOST_OWN]:
        yield Rank.VERDICT, _own_policy(study, name)
    lost = [one for one in study.decided if not one.led_by(study.winner)]
    for name in list(dict.fromkeys(one.leaders[0].name for one in lost))[:_MOST_OWN]:
        there = [one for one in lost if one.leaders[0].name == name]
        leader = there[0].leaders[0]
        yield Rank.DETAIL, say("elsewhere", study, entry=leader, contests=there)


def _tie(study: Comparison, level: list[str]) -> set[str]:
    """Return how policies that lead equally often differ where they lead."""
    verdicts: set[str] = set()
    for contest in study.decided:
        leaders = [entry for entry in contest.leaders if entry.name in level]
        if 0 < len(leaders) < len(level):
            return {"by turns"}
        verdicts |= {difference(entry, leaders[0]).verdict for entry in leaders}
    return verdicts


def _own_policy(study: Comparison, name: str) -> str:
    """Hold a user's policy against the baseline, or else the winner, wherever both have plans."""
    pairs = [
        (contest, entry, other)
        for contest in dict.fromkeys([study.focus, *study.decided])
        if (entry := contest.entry(name))
        and (other := study.baseline(contest) or contest.entry(study.winner))
        and other is not entry
    ]
    if not pairs:
        return ""
    contest, entry, other = pairs[0]
    gaps = [difference(ours, theirs) for _, ours, theirs in pairs]
    tally = Counter(gap.verdict for gap in gaps)
    return say("own", study, contest=contest, entry=entry, other=other, gap=gaps[0], tally=tally)


def _blocks(study: Comparison) -> Iterator[Block]:
    first = _group(study, study.focus)
    if not first.rows or not (study.simulated or study.repeats > 1):
        return
    yield say("method", study)
    by_error = "Extra error", study.measure.stored_name
    extra = ("Extra energy", "mJ/round") if study.best.seeks_energy else by_error
    columns = [Column("Policy", numeric=False), Column(*extra), Column("95%")]
    columns.append(Column("Verdict", numeric=False))
    yield Table(columns, [first])
    others = [_group(study, contest) for contest in study.decided if contest is not study.focus]
    if others := [group for group in others if group.rows]:
        table = Table(columns, others).shortened(_MOST_ROWS, "results.csv")
        yield Folded(f"At the other {study.contest_noun}s", table)


def _group(study: Comparison, contest: Contest) -> Group:
    against = study.baseline(contest) or contest.entry(study.winner) or contest.leaders[0]
    by_energy = contest.feasible[0].seeks_energy
    entries = contest.feasible if by_energy else study.beside(contest)
    rows = [_row(study, entry, against) for entry in entries if entry is not against]
    return Group(rows, heading=f"{capitalised(contest.label)}, against {quoted(against.name)}")


def _row(study: Comparison, entry: Entry, against: Entry) -> Row:
    gap = difference(entry, against)
    margin = NO_VALUE if gap.margin is None else f"±{number(gap.margin, 2)}"
    cells = [entry.name + " (given)" * entry.given, signed(gap.mean), margin, gap.verdict]
    return Row(cells, colour=study.looks[entry.name].colour)


TOPIC = Topic("Is the difference real?", _blocks, _findings)
