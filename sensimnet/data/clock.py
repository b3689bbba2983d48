"""When each row was logged, from whichever columns say so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from sensimnet.core.arrays import FloatArray, IntArray
from sensimnet.data.cells import Kind
from sensimnet.data.frame import PART, Column, Columns, Frame, lines_named
from sensimnet.data.names import is_list_entry
from sensimnet.data.numeric_times import (
    DAY_S,
    HOUR_S,
    leading_date_parts,
    named_date_parts,
    named_time,
    parts_seconds,
    time_of_day,
)
from sensimnet.data.stamps import read_stamps

# What a column of times counts from, the most telling first.
_BASES = ("dates", "elapsed time", "time of day", "an unknown unit")


@dataclass(frozen=True, eq=False)
class Clock:
    """The rows' times, and the columns that are a time or a part of one."""

    columns: Columns
    seconds: FloatArray  # For a table with no times, the rows' numbers.
    basis: str = ""  # One of _BASES, or nothing for a table with no times.
    order: str = ""  # How a date such as 01/02/24 was read.
    warnings: Sequence[str] = ()
    found: str = ""  # Which columns gave the times, in words.
    dated: Sequence["Clock"] = ()  # Every clock in the table that has dates.

    @cached_property
    def variety(self) -> int:
        """How many different times a sample of the rows has."""
        return len(np.unique(self.seconds[:: 1 + len(self.seconds) // 10_000]))

    @cached_property
    def turns(self) -> IntArray:
        """The few rows whose time goes against the rest. Shuffled rows have none."""
        steps = np.diff(self.seconds)
        against = np.flatnonzero(min(steps < 0, steps > 0, key=np.count_nonzero)) + 1
        return against if len(against) < 0.1 * len(steps) else against[:0]

    def running_on(self) -> FloatArray:
        """Return times that run on where a logger's count of elapsed time started again."""
        steps = np.diff(self.seconds)
        if self.basis in ("dates", "time of day") or not 0 < (steps < 0).sum() < 0.05 * len(steps):
            return self.seconds
        return np.cumsum(np.append(self.seconds[0], np.where(steps < 0, np.median(steps), steps)))


def find_clock(table: Frame, day_first: bool | None, given: Column | None = None) -> Clock:
    """Find the table's times. `given` is a column that is known to hold them."""
    parts = (named_date_parts if table.has_header else leading_date_parts)(table.columns)
    clocks = [
        clock
        for column, after in pairwise([*table.columns, table.columns[-1]])
        if column not in parts.values()
        and (clock := _column_clock(table, column, after, day_first, column is given))
    ]
    columns = [*parts.values(), *(column for clock in clocks for column in clock.columns)]
    is_dated = {"month", "day"} <= parts.keys() or "day of year" in parts
    if is_dated or ("hour" in parts and ("minute" in parts or clocks)):
        basis = "dates" if is_dated else "time of day"
        clocks.append(Clock([*parts.values()], parts_seconds(parts), basis))
    if not (clocks := [clock for clock in clocks if np.isfinite(clock.seconds).any()]):
        return Clock(columns, np.arange(0.0, table.row_count))
    dated = [clock for clock in clocks if clock.basis == "dates"]
    # Home Assistant's "last_reported" is when a state was last repeated, and not when it began.
    clocks.sort(
        key=lambda one: (
            given not in one.columns,
            _BASES.index(one.basis),
            "last_reported" in one.columns[0].name,
            -one.variety,
        )
    )
    best = _with_time_of_day(*clocks)
    if best.variety == 1:  # This may be the day of the export, beside the time elapsed.
        best = max(clocks, key=lambda clock: clock.variety)
    seconds = _filled(best.seconds)
    best = replace(best, seconds=seconds)
    found = "times in " + " and ".join(f'"{column.name}"' for column in best.columns)
    found += f" ({best.order})" * (best.order not in ("", "year first"))
    if best.basis == "time of day" and seconds.max() <= DAY_S:
        steps = np.diff(seconds, prepend=seconds[0])
        new_part = np.diff(table.lines // PART, prepend=0) != 0
        running = seconds + DAY_S * np.cumsum(steps < np.where(new_part, 0, -DAY_S / 2))
        if (np.diff(running) < 0).sum() < 0.1 * len(running):  # Or else the rows are shuffled.
            seconds = running
    elif best.basis == "dates" and (seconds := _past_clock_changes(best)) is not best.seconds:
        found += ", with the hour that the clock repeats kept apart"
    return replace(best, columns=columns, seconds=seconds, found=found, dated=dated)


def order_warnings(table: Frame, clock: Clock) -> list[str]:
    """Warn of a clock that goes back, and of readings between two clocks that do not keep step."""
    turns = clock.turns[
        np.abs(clock.seconds[clock.turns] - clock.seconds[clock.turns - 1]) > HOUR_S
    ]
    for column in table.columns:  # An export may give one column's rows after another's.
        turns = turns[np.isnan(column.values[turns]) == np.isnan(column.values[turns - 1])]
    if clock.basis in ("dates", "time of day") and len(turns):
        return [
            f"The times in {table.source} turn back at {lines_named(table.lines[turns])}, "
            "and the rows are taken in the order of their times. If the clock was reset or lacks "
            'AM and PM, correct the times, or delete them and set data.split = "time".'
        ]
    for one, other in pairwise(clock.dated):
        left = one.columns[0]
        right = other.columns[0]
        between = table.columns[table.columns.index(left) : table.columns.index(right)]
        times = np.array([one.seconds, other.seconds])
        times = times[:, np.isfinite(times).all(axis=0)]
        if times.size > 4 and set(between) - set(clock.columns):
            step_s = np.median(np.abs(np.diff(times)), axis=1).min()
            if 0 < step_s < np.median(np.ptp(times, axis=0)):
                return [
                    f'The times in "{left.name}" and "{right.name}" of {table.source} differ, but '
                    "a row's readings are taken as of one moment. If each sensor has its own "
                    "times, save a long table: time, sensor, value."
                ]
    return []


def _column_clock(
    table: Frame, column: Column, after: Column, day_first: bool | None, is_given: bool
) -> Clock | None:
    """Read one column as times, if it can be. The column `after` it may say AM or PM."""
    import pyarrow.compute as pc

    if column.kind is not Kind.STAMP:
        if is_list_entry(column.name):  # This is a gateway's own counter, say.
            return None
        names = [column.name, column.name.rpartition(".")[2], *["time"] * is_given]
        is_first = is_given or column is table.columns[0]
        for name in names:
            if time := named_time(name, column, is_first):
                return Clock([column], *time)
        return None
    cells = column.text
    columns = [column]
    warnings = []
    if {str(cell).upper() for cell in after.text[:50]} <= {"AM", "PM"}:
        cells = pc.binary_join_element_wise(cells.cast("string"), after.text, " ")
        columns.append(after)
    seconds, order, is_ambiguous = read_stamps(cells, day_first)
    basis = "dates" if order else "time of day"
    in_minutes = re.search(r"(?<![\w:])(?:mm?|min):s", column.name, re.IGNORECASE)
    if in_minutes and re.fullmatch(r"[^:.]*:[^:.]*", str(cells[0])):
        seconds, basis = seconds / 60, "elapsed time"  # 12:30 was read as hours and minutes.
    if is_ambiguous:
        warnings.append(
            f"The dates in {table.source} could be day first or month first; they were read "
            f"{order}. Set data.day_first to true or false."
        )
    if unread := np.isnan(seconds).sum() - cells.null_count:
        warnings.append(
            f'{unread:,} times in "{column.name}" of {table.source} cannot be read, so each got '
            "that of the row before. Write them all as 2024-03-05 14:30:00."
        )
    return Clock(columns, seconds, basis, order, warnings)


def _with_time_of_day(best: Clock, *others: Clock) -> Clock:
    """Complete a column of bare dates from a column with the time of day."""
    if not others or best.basis != "dates" or (best.seconds % DAY_S > 0).any():
        return best
    for other in others:
        clock_s: FloatArray | None = other.seconds
        if other.basis == "dates":  # This is a full stamp, or a time on a spreadsheet's day 0.
            clock_s = other.seconds % DAY_S
        elif other.basis != "time of day":
            clock_s = time_of_day(other.seconds) if other.basis == "an unknown unit" else None
        if clock_s is not None and np.nanmax(clock_s) > 0:
            seconds = _filled(best.seconds) + clock_s
            return replace(best, columns=best.columns + other.columns, seconds=seconds)
    return best


def _past_clock_changes(clock: Clock) -> FloatArray:
    """Add an hour from where summer time ends: at night, the rows go back within one hour."""
    moved = clock.seconds
    steps = np.diff(moved)
    turns = clock.turns
    hours = np.floor(moved / HOUR_S)
    is_back = (np.abs(steps[turns - 1]) >= HOUR_S / 2) & (hours[turns] == hours[turns - 1])
    # In an hourly log they stand still instead: a Sunday's hour has twice the rows of the next.
    starts = np.flatnonzero(np.abs(steps) == HOUR_S) + 1
    sizes = np.diff(starts)
    doubled = np.flatnonzero((sizes[1:-1] == 2 * sizes[:-2]) & (sizes[1:-1] == 2 * sizes[2:])) + 1
    halves = starts[doubled] + sizes[doubled] // 2
    halves = halves[(steps[halves - 1] == 0) & (hours[halves] // 24 % 7 == 3)]
    turns = np.append(turns[is_back], halves)
    turns = turns[(hours[turns] + 1) % 24 < 5]
    for hour in np.unique(hours[turns])[:50]:
        inside = hours == hour
        later = hours > hour
        for turn in turns[inside[turns]] if not inside.all() else ():
            # Rows that run newest first have the second hour before the turn.
            rows = np.s_[turn:] if np.sign(steps).sum() > 0 else np.s_[turn - 1 :: -1]
            later[rows] |= np.logical_and.accumulate(inside[rows])
        if later.any():
            moved = moved + HOUR_S * later
    return moved


def _filled(seconds: FloatArray) -> FloatArray:
    """Give a row with no readable time that of the row before, or else of the first with one."""
    import pandas as pd

    return np.asarray(pd.Series(seconds).ffill().bfill())
