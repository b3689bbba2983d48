"""Which of a log's columns to start with, and which of its values mean "no value"."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from sensimnet.core.errors import InputError, listed
from sensimnet.data.names import about_link, last_parts, matches
from sensimnet.data.tables.alignment import align
from sensimnet.data.tables.missing_codes import odd_values, without_codes
from sensimnet.data.tables.sensor_log import SensorLog, Signal, counts_rows

MOST_SENSORS = 60  # Enough for a building; with more, a first run is no longer quick.
_AMPLE_ROWS = 2_000  # A column with this many readings may be mostly gaps, if others are too.
_COMPARED_ROWS = 20_000

CodesByColumn = dict[str, list[float | str]]


@dataclass(frozen=True)
class ChosenSensors:
    """The sensors, in file order, and the other columns by the reason for leaving them out."""

    sensors: list[Signal]
    left_out: dict[str, list[str]]


def find_codes(log: SensorLog) -> tuple[SensorLog, CodesByColumn]:
    """Return the log without its likely missing codes, and those codes by column."""
    # A word that recurs among numbers is the logger's own; any other is left for a warning to show.
    counts = Counter[str]()
    among_numbers = {word for one in log.signals if one.other is None for word in one.words}
    for signal in log.signals:
        counts.update({word: len(signal.words[word]) for word in among_numbers & {*signal.words}})
    words = [word for word, count in counts.most_common(3) if count > 2 and word.isalpha()]
    codes: CodesByColumn = {}
    signals = []
    for signal in log.signals:
        own: list[float | str] = [word for word in words if word in signal.words]
        signal = without_codes(signal, own)
        own = [*(odd_values(signal.values)[0] if signal.other is None else ()), *own]
        codes |= {signal.name: own} if own else {}
        signals.append(without_codes(signal, own))
    return replace(log, signals=signals), codes


def short_name(log: SensorLog, signal: Signal) -> str:
    """Return a nested name's last part, where that is enough."""
    last = last_parts(signal.name)
    if last == signal.name or "JSON" not in log.found:
        return signal.name
    return last if len(matches(last, [one.name for one in log.signals])) == 1 else signal.name


def unfit_reasons(log: SensorLog) -> dict[Signal, str | None]:
    """Say why each column is neither a sensor nor a target, whatever the target is."""
    reasons = {signal: signal.other or _unfit_values(signal) for signal in log.signals}
    link = about_link([signal.name for signal in log.signals] if "JSON" in log.found else [])
    return {
        one: why or ("about the link" if one.name in link else None) for one, why in reasons.items()
    }


def choose_sensors(log: SensorLog, targets: list[Signal]) -> ChosenSensors:
    """Keep every column that can help to predict the targets. With none, each is a target."""
    reasons = {one: why for one, why in unfit_reasons(log).items() if one not in targets}
    seen = {_fingerprint(target): target for target in targets}
    for signal in [signal for signal, reason in reasons.items() if reason is None]:
        first = seen.setdefault(_fingerprint(signal), signal)
        if first is not signal:
            reasons[signal] = f'a copy of "{first.name}"'
    pairings = {one: _pair(log, targets[:1], one) for one, why in reasons.items() if why is None}
    counts = [rows for rows, _ in pairings.values()] or [0]
    for signal, (rows, _) in pairings.items():
        if rows < max(min(max(counts) / 2, max(np.median(counts) / 2, _AMPLE_ROWS)), 3):
            reasons[signal] = "mostly empty"
    ranked = sorted((one for one in pairings if not reasons[one]), key=lambda s: -pairings[s][1])
    room = min(MOST_SENSORS, max(max(counts) // 3, 4), max(max(counts) - 2, 1))
    why = "for so few rows" if room < MOST_SENSORS else "to keep the first run quick"
    reasons |= dict.fromkeys(ranked[room:], "least related to the target, " * bool(targets) + why)
    left_out = defaultdict(list)
    for signal, reason in reasons.items():
        if reason:
            left_out[reason].append(short_name(log, signal))
    sensors = [signal for signal, reason in reasons.items() if reason is None]
    if not sensors:
        account = "; ".join(f"{listed(names, 5)} ({why})" for why, names in left_out.items())
        what = f'to predict "{targets[0].name}" from' if targets else "of readings"
        raise InputError(
            f"{log.source} has no column {what}. {f'Left out: {account}. ' * bool(account)}"
            "It needs a further column of readings, with three rows or more."
        )
    return ChosenSensors(sensors, dict(left_out))


def _unfit_values(signal: Signal) -> str | None:
    known = signal.values[~np.isnan(signal.values)]
    if not len(known):
        return "empty"
    if known.min() == known.max():
        return "constant"
    return "a counter" if counts_rows(signal.values) else None


def _fingerprint(signal: Signal) -> int:
    return hash((signal.values.tobytes(), None if signal.rows is None else signal.rows.tobytes()))


def _pair(log: SensorLog, target: list[Signal], signal: Signal) -> tuple[int, float]:
    """Return the rows that a column shares with the target, and their correlation's size."""
    aligned = align(log, [*target, signal])
    rows = np.flatnonzero(aligned.complete)
    if len(rows) < 3 or not target:
        return len(rows), 0.0
    y, x = (column[rows[:: 1 + len(rows) // _COMPARED_ROWS]] for column in aligned.columns)
    spread = float(x.std() * y.std())
    together = float(np.mean((x - x.mean()) * (y - y.mean())))
    return len(rows), abs(together) / spread if spread else 0.0
