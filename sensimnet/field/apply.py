"""`sensimnet apply`: a plan's answers to a log, and whether the plan still holds there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sensimnet.core.alarm import AlarmCounts
from sensimnet.core.aliases import ByName
from sensimnet.core.arrays import BoolArray, FloatArray
from sensimnet.core.ends import sensors_by_node
from sensimnet.core.errors import InputError, listed
from sensimnet.core.estimator import Fused, Received
from sensimnet.core.files import refuse_foreign, replacing
from sensimnet.core.installation import Installation
from sensimnet.core.plan import Plan, frames_when_sending, installation_of, patience_of, wiring_of
from sensimnet.core.streams import Streams
from sensimnet.core.text import inert
from sensimnet.data.frame import without_nan
from sensimnet.estimators.linear import ages_of, hold_last
from sensimnet.field.drift import Moved, moved
from sensimnet.field.logs import PlanLog
from sensimnet.planning.replay import Replay
from sensimnet.rules import OUR_KINDS

_ABOVE_PREDICTED_MSE = 1.5  # The limit, for a plan that has no backtest.
_ABOVE_PREDICTED_FRAMES = 1.25
_OTHER_RATE = 2.0  # A sensor is named when it sends this many times more, or less, than it did.


@dataclass(frozen=True)
class Applied:
    """What `--json` prints. docs/how-to/deploy.md describes each field."""

    holds: bool
    rows: int
    unanswered_rows: int
    frames_per_round: float
    expected_frames_per_round: float
    frames_as_expected: bool
    mse: float | None
    expected_mse: float
    mse_limit: float
    mse_as_expected: bool | None
    mse_by_target: ByName
    worst_miss_by_target: ByName
    share_within_by_target: ByName
    clipped: list[str]
    overdue: list[str]
    moved: list[Moved]
    sending_more: list[str]
    sending_less: list[str]
    screened: list[str]
    warnings: list[str]
    cut: float | None
    alarm_rows: int | None
    miss_rate: float | None
    false_alarm_rate: float | None


def apply_plan(plan: Plan, log: PlanLog, received: bool, out: Path | None) -> Applied:
    """Run the plan on the log from a cold start, write its answers, and judge them.

    Each value is a round's mean reading or, if `received`, what reached the fusion centre.
    """
    site = installation_of(plan)
    wiring = wiring_of(plan)
    rounds = len(log.series)
    x = log.series.x.T
    y = log.series.targets.T
    fused, sends, heard = _replayed(plan, log, received)
    if out:
        _write(fused.answers, plan, log, out)

    def named(chosen: Any) -> list[str]:
        return list(compress(plan.sensors, chosen))

    misses = {
        name: without_nan(miss)
        for name, miss in zip(site.targets, np.abs(fused.answers - y), strict=True)
        if not np.isnan(miss).all()
    }
    errors = {name: float(np.mean(miss**2)) for name, miss in misses.items()}
    weights = np.array(site.target_weights or 1.0) * [name in errors for name in site.targets]
    mse = None
    accurate = None
    expected_mse = plan.predicted_mse if site.expected_mse is None else site.expected_mse
    limit = (site.expected_mse_range or [_ABOVE_PREDICTED_MSE * expected_mse])[-1]
    if weights.any():
        mse = float(np.average([errors.get(name, 0.0) for name in site.targets], weights=weights))
        limit = max(limit, float(np.average(_noise_in_answers(plan), weights=weights)))
        accurate = mse <= limit
    shares = {
        name: float(np.mean(misses[name] <= allowed * (1 + 1e-9)))
        for name, allowed in (site.within or {}).items()
        if name in misses
    }
    kept = min(shares.values()) >= (site.within_share or 1) if shares else accurate

    overdue = ages_of(~heard, np.zeros(len(x))) > patience_of(plan)[:, None]
    if plan.delay and received:  # The log does not say which values shared a frame: pack them anew.
        sends = Replay(log.series, None, Streams(), wiring).send(plan.rules).sends
    sent = sends.sum(axis=1)
    frames = int(frames_when_sending(plan) @ sent)
    if site.packed:
        frames = sum(
            int(sends[own].any(axis=0).sum()) for own in sensors_by_node(plan.rules, wiring)
        )
    # Every sensor sends its first reading, whatever its rule.
    most_frames = _ABOVE_PREDICTED_FRAMES * plan.predicted_frames_per_round * rounds
    frugal = bool(frames <= most_frames + np.count_nonzero(plan.replicas))
    # A log may hold the readings' noise or not, so either rate is as expected.
    usual = rounds * np.array(
        [[each.sending_share, each.sending_share_as_logged] for each in site.sensors], dtype=float
    )
    # A value that has crossed a link is at the end of its range, and no longer beyond it.
    ranges = [
        replace(q, low=q.low + q.step / 2, high=q.high - q.step / 2) if received else q
        for q in plan.quantisers
    ]
    clipped = named(own.outside(row).any() for own, row in zip(ranges, x, strict=True))

    if received and plan.timed:  # Values arrive in different rounds, so each is held till the next.
        x = hold_last(x, np.isnan(x), np.full(len(x), np.nan))
    columns = dict(zip([*site.targets, *plan.sensors], [*y, *x], strict=True))
    alarms = AlarmCounts()
    cut = plan.cut
    if cut is not None:
        alarms.add(y[0], fused.answers[0], cut)
    return Applied(
        holds=(not clipped if kept is None else kept) and frugal and not overdue[:, -1].any(),
        rows=rounds,
        unanswered_rows=int(np.isnan(fused.answers[0]).sum()),
        frames_per_round=frames / rounds,
        expected_frames_per_round=plan.predicted_frames_per_round,
        frames_as_expected=frugal,
        mse=mse,
        expected_mse=expected_mse,
        mse_limit=limit,
        mse_as_expected=accurate,
        mse_by_target=errors,
        worst_miss_by_target={name: float(miss.max()) for name, miss in misses.items()},
        share_within_by_target=shares,
        clipped=clipped,
        overdue=named(overdue.any(axis=1)),
        moved=moved(site.training, columns) if site.training else [],
        sending_more=named(sent > _OTHER_RATE * np.fmax.reduce(usual, axis=1) + 10),
        sending_less=named(_OTHER_RATE * sent + 10 < np.fmin.reduce(usual, axis=1)),
        screened=[] if fused.set_aside is None else named(fused.set_aside.any(axis=1)),
        warnings=log.warnings,
        cut=cut,
        alarm_rows=None if cut is None else int((fused.answers[0] >= cut).sum()),
        miss_rate=alarms.miss_rate,
        false_alarm_rate=alarms.false_alarm_rate,
    )


def _replayed(plan: Plan, log: PlanLog, received: bool) -> tuple[Fused, BoolArray, BoolArray]:
    """Return what the fusion centre makes of the log, who sends, and whose values it hears.

    The last two are (sensors, rounds). A frame for a whole node counts as its first sensor's.
    """
    replay = Replay(log.series, None, Streams(), wiring_of(plan))
    if not received:
        sent = replay.send(plan.rules)
        arrived = replay.carry(sent)
        sends = sent.sends
    elif own := {rule.kind for rule in plan.rules} - OUR_KINDS:
        raise InputError(
            f'--received takes values, and the rule "{own.pop()}" sends messages. Give those to '
            "plan.fuser(), or apply the plan to a log of the readings."
        )
    else:
        sends = ~np.isnan(replay.x)
        arrived = Received(replay.x, sends * frames_when_sending(plan)[:, None])
    truth = np.full(log.series.targets.T.shape, np.nan)
    if span := plan.estimator.setting("recalibrate_rounds"):
        # The first row that has a target, in each span of rounds, recalibrates.
        known = np.flatnonzero(~np.isnan(log.series.targets).all(axis=1))
        told = known[np.diff(known // span, prepend=-1) > 0]
        truth[:, told] = log.series.targets[told].T
    with_truth = Received(arrived.values, arrived.frames, truth)
    fused = replay.fuse(with_truth, plan.estimator, delay=0 if received else plan.delay)
    return fused, sends, arrived.frames > 0 if plan.delay else sends


def _noise_in_answers(plan: Plan) -> FloatArray:
    """Return, by target, the error that no plan is blamed for: one reading's noise and one step."""
    if plan.model_name != "linear":
        return np.zeros(len(plan.model.matrix))
    variance = [
        each.noise_variance / max(rule.replicas, 1)
        + (each.quantiser.step**2 / 4 if each.quantiser else 0)
        for each, rule in zip(installation_of(plan).sensors, plan.rules, strict=True)
    ]
    return np.asarray(plan.model.matrix**2 @ variance)


def _write(answers: FloatArray, plan: Plan, log: PlanLog, out: Path) -> None:
    """Write a line for each row."""
    targets = installation_of(plan).targets
    table = pd.DataFrame(answers.T, columns=[*map(inert, targets)] if targets[1:] else ["answer"])
    if plan.cut is not None:
        table["alarm"] = (answers[0] >= plan.cut).astype(int)
    times: Any = log.times_s
    if times is not None:
        if log.dated:
            times = np.datetime_as_string(np.round(times * 1000).astype("datetime64[ms]"))
            times = np.char.replace(times, ".000", "")
        table.insert(0, "time", times, allow_duplicates=True)
    table.index.name = "row"
    refuse_foreign(out, table[:0].to_csv(lineterminator="\n")[:1000])
    with replacing(out) as file:
        table.to_csv(file, lineterminator="\n")


def verdict(applied: Applied, site: Installation) -> Iterator[str]:
    """Yield the outcome in sentences, with the answer first."""
    holds = applied.holds
    rows = f"{applied.rows:,} rows"
    if applied.mse is not None or not holds:
        yield f"The plan {'holds' if holds else 'does not hold'} on these {rows}."
    if applied.mse is None:
        yield f"Answered {rows}. The log has no true values, so the error is not known."
    else:
        yield from _misses(applied, applied.mse, site)
    if applied.cut is not None:
        yield (
            f"The alarm is raised in {applied.alarm_rows:,} rows, where its probability is at "
            f"least {applied.cut:.3g}."
        )
    if applied.miss_rate is not None:
        yield f"It misses {applied.miss_rate:.1%} of the true alarms."
    if applied.false_alarm_rate is not None:
        yield f"It is raised in {applied.false_alarm_rate:.1%} of the quiet rows."
    yield (
        f"{applied.frames_per_round:.3g} frames a round, "
        f"{'against' if applied.frames_as_expected else 'well above'} the "
        f"{applied.expected_frames_per_round:.3g} that were planned."
    )
    if applied.unanswered_rows:
        yield (
            f"{applied.unanswered_rows:,} rows have no answer: this plan file has nothing to stand "
            "in for a silent sensor. Export it again."
        )
    for names, what in (
        (
            applied.clipped,
            "Clipped, since readings reach the end of the range that a node can send",
        ),
        (applied.overdue, "Overdue, with a silence longer than the rule and lost frames explain"),
        (applied.sending_less, "Sending far less than on the training rows"),
        (applied.sending_more * (not holds), "Sending far more than on the training rows"),
        (applied.screened, "Set aside for a time by screening"),
    ):
        if names:
            yield f"{what}: {listed(names)}."
    for each in applied.moved if not holds or applied.mse is None else ():
        yield (
            f'"{each.sensor}" has moved: it is {each.rms_departure:.3g} from what the others '
            f"imply ({each.mean_departure:+.3g} on average), where "
            f"{each.usual_rms_departure:.3g} was usual."
        )
    if applied.clipped:
        yield "Widen the range with sensors.range_low and sensors.range_high, and plan again."
    elif not holds:
        suspect = applied.moved or applied.overdue
        yield f"{'Check that, or plan' if suspect else 'Plan'} again with these rows."


def _misses(applied: Applied, mse: float, site: Installation) -> Iterator[str]:
    """Yield a line for each target. Errors in different units are never added up."""
    side = "within" if applied.mse_as_expected else "above"
    if applied.cut is not None:
        yield f"The Brier score is {mse:.3g}, {side} the {applied.mse_limit:.3g} expected at most."
        return
    for name, error in applied.mse_by_target.items():
        unit = f" {site.unit_of(name) or ''}".rstrip()
        worst = applied.worst_miss_by_target[name]
        line = (
            f"{name}: the typical miss is {error**0.5:.3g}{unit}, and the worst {worst:.3g}{unit}"
        )
        if site.within and name in site.within:
            # Rounded down, so that a share that falls short never looks as if it did not.
            share = np.floor(applied.share_within_by_target[name] * 1e4) / 100
            line += f"; {share:g}% of the rounds are within the allowed {site.within[name]:g}{unit}"
            line += f", of {100 * (site.within_share or 1):g}% asked"
        elif len(site.targets) == 1:
            most = f"{applied.mse_limit**0.5:.3g}{unit}"
            line += f". The typical miss is {side} the {most} that was expected at most"
        yield f"{line}."
    if len(site.targets) > 1 and not applied.share_within_by_target:
        yield f"Taken together, the misses are {side} what was expected at most."


def check_answers_file(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse to write the answers over the plan or the log."""
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"--out {out} is what is being read. Choose another name.")
