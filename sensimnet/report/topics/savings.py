"""The energy that each policy is predicted to need for a baseline's error."""

from collections.abc import Iterator

from sensimnet.report.blocks import Block, Column, Group, Row, Segment, Table, Topic
from sensimnet.report.comparison import Comparison
from sensimnet.report.entries import Entry
from sensimnet.report.sentences import Sentences
from sensimnet.report.words import NO_VALUE, life_cell, number, percent, replicas_cell
from sensimnet.study.results import Alternative

say = Sentences(__name__)


def _blocks(study: Comparison) -> Iterator[Block]:
    rival = study.rival
    if not rival or study.best.seeks_energy or study.recommendation:  # Which has its own saving.
        return
    entries = [e for e in study.focus.feasible if e is not rival and rival.name in e.first.matches]
    if not entries:
        return
    match = entries[0].first.matches[rival.name]
    # A baseline can waste its last readings, which is no saving of another policy's.
    theirs = rival.first.within_1_percent or match.baseline
    plans = {rival: theirs} | {e: e.first.matches[rival.name].least_energy for e in entries}
    longest_mj = max(plan.energy_mj for plan in plans.values() if plan) or 1.0

    def row(entry: Entry, plan: Alternative | None) -> Row:
        colour = study.looks[entry.name].colour
        if plan is None:
            return Row([entry.name, "cannot get there"], colour=colour)
        spent = {"replicas": sum(plan.replicas), "energy_mj": plan.energy_mj}
        if spent.get(entry.first.budget_kind, 0) > entry.first.budget * (1 + 1e-9):
            return Row([entry.name, "cannot within the budget"], colour=colour)
        saved = round(1 - plan.energy_mj / (theirs.energy_mj or 1.0), 9)
        cells = [entry.name, replicas_cell([plan.replicas]), number(plan.energy_mj)]
        cells += [NO_VALUE if entry is rival else percent(saved), life_cell(plan.lifetime_days)]
        return Row(cells, colour=colour, bar=[Segment(0, plan.energy_mj / longest_mj, colour)])

    yield say("method", study, rival=rival, best=study.best, mse=match.baseline.mse)
    columns = [Column("Policy", numeric=False), Column("Replicas", numeric=False)]
    columns += [Column("Energy", "mJ/round"), Column("Saved"), Column("Life", "days")]
    yield Table(columns, [Group([row(*pair) for pair in plans.items()])])


TOPIC = Topic("Energy for the same error", _blocks)
