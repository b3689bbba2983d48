"""Times in each spelling, against the standard library's calendar."""

from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from tests.data.files import read

MOMENTS = [datetime(2024, 2, 11, 9, 30, tzinfo=UTC) + timedelta(hours=7 * n) for n in range(80)]
SECONDS = [moment.timestamp() for moment in MOMENTS]
READINGS = np.random.default_rng(1).normal(20, 3, (len(MOMENTS), 2)).round(2)


def logged(header, stamps):
    lines = [f"{stamp};{a};{y}" for stamp, (a, y) in zip(stamps, READINGS, strict=False)]
    return "\n".join([f"{header};a;y"] * bool(header) + lines) + "\n"


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("when", "%Y-%m-%d %H:%M:%S"),
        ("when", "%Y-%m-%dT%H:%M:%S.000Z"),
        ("when", "%Y/%m/%d %H:%M"),
        ("when", "%d/%m/%Y %H:%M"),
        ("when", "%m/%d/%y %I:%M:%S %p"),
        ("when", "%y-%m-%d %H:%M"),
        ("when", "%d.%m.%Y, %H:%M:%S"),
        ("when", "%d-%b-%Y %H:%M:%S"),
        ("when", "%B %d, %Y at %I:%M%p"),
        ("when", "%a, %d %b %Y %H:%M:%S GMT"),
        ("when", "%a %b %d %H:%M:%S %Y"),
        ("when", "%H:%M %d.%m.%Y"),
        ("when", "%d.%m.%Y %H:%M Uhr"),
        ("when", "%Y-%m-%d %H:%M:%S +0000 UTC"),
        ("when", "%Y-%m-%dT%H:%M+00:00[Europe/London]"),
        ("when", "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)"),
        ("when", "%Y%m%d_%H%M%S"),
        ("when", "%Y-%m-%d_%H-%M-%S"),
        ("when", "%Y%m%d%H%M%S"),
        ("TIMESTAMP_START", "%Y%m%d%H%M"),
        ("Date;Time", "%d/%m/%Y;%H.%M.%S"),
        ("Time;Date", "%H:%M;%d.%m.%y"),
        ("Date;Time", "%Y%m%d;%H%M"),
        ("Date;Time;half", "%m/%d/%Y;%I:%M;%p"),
        ("YYYYMMDD;HH;MM", "%Y%m%d;%H;%M"),
        ("Date;Hour;Minute", "%Y-%m-%d;%H;%M"),
        ("#YY;MM;DD;hh;mm", "%Y;%m;%d;%H;%M"),
        ("Year;DOY;Hour;Min", "%Y;%j;%H;%M"),
        ("", "%Y;%m;%d;%H;%M"),
    ],
)
def test_each_spelling_gives_the_same_moments(tmp_path, header, spelling):
    content = logged(header, [moment.strftime(spelling) for moment in MOMENTS])
    rows = read(tmp_path, content, "y" if header else "c7")
    assert (rows.x.shape[1], rows.warnings) == (1, ())
    assert rows.times_s.tolist() == SECONDS


@pytest.mark.parametrize(
    ("header", "stamps"),
    [
        ("ts", [f"{second:.0f}" for second in SECONDS]),
        ("logged", [f"{second * 1000:.0f}" for second in SECONDS]),
        ("time", [second / 86_400 + 25_569 for second in SECONDS]),
        ("time", [second / 86_400 + 2_440_587.5 for second in SECONDS]),
        ("day;time", [f"{m.timestamp() // 86_400 + 25_569:.0f};{m:%H:%M}" for m in MOMENTS]),
        ("Elapsed (min)", [second / 60 for second in SECONDS]),
        (
            "t",
            [m.astimezone(timezone(timedelta(hours=m.day % 3 - 1.5))).isoformat() for m in MOMENTS],
        ),
        ("t", [f"{m.month}/{m.day}/{m.year} {m.hour}:{m.minute}" for m in MOMENTS]),
        ("t", [f"{m.day}. {['Februar', 'März'][m.month - 2]} 2024 {m:%H:%M}" for m in MOMENTS]),
    ],
)
def test_numbers_zones_and_unpadded_dates(tmp_path, header, stamps):
    rows = read(tmp_path, logged(header, stamps))
    assert (rows.names, rows.times_s.tolist()) == (("a",), SECONDS)


def test_a_time_of_day_runs_on_past_midnight(tmp_path):
    rows = read(tmp_path, logged("clock", [f"{moment:%H:%M}" for moment in MOMENTS]))
    assert set(np.diff(rows.times_s)) == {7 * 3600}


def test_elapsed_time_runs_on_when_the_logger_restarts(tmp_path):
    rows = read(tmp_path, logged("millis", [500 * (n % 50) for n in range(80)]))
    assert set(np.diff(rows.times_s)) == {0.5}


def test_dates_that_read_both_ways_are_pointed_out_and_a_key_settles_them(tmp_path):
    content = logged("date", [f"0{day}/03/2024" for day in range(1, 9)])
    guessed = read(tmp_path, content)
    assert set(np.diff(guessed.times_s)) == {86_400}
    assert "day first. Set data.day_first" in guessed.warnings[0]
    told = read(tmp_path, content, day_first=False)
    assert (np.diff(told.times_s)[0], told.warnings) == (31 * 86_400, ())


@pytest.mark.parametrize("name", ["T", "Ts", "response time", "mm", "min", "NO", "ion number"])
def test_a_reading_with_a_name_like_a_time_stays_a_reading(tmp_path, name):
    rows = read(tmp_path, logged(name, (READINGS[::-1, 0] // 2).tolist()))
    assert (rows.names, rows.times_s) == ((name, "a"), None)


def test_one_letter_may_stand_for_am_and_pm(tmp_path):
    stamps = [f"{moment:%m/%d/%y;%I:%M}{'ap'[moment.hour > 11]}" for moment in MOMENTS]
    assert read(tmp_path, logged("Date;Time", stamps)).times_s.tolist() == SECONDS


@pytest.mark.parametrize("spelling", ["%m/%d %H:%M", "%d.%m. %H:%M:%S", "%b %d %H:%M:%S"])
def test_dates_with_no_year_keep_their_spacing(tmp_path, spelling):
    rows = read(tmp_path, logged("when", [moment.strftime(spelling) for moment in MOMENTS]))
    assert set(np.diff(rows.times_s)) == {7 * 3600}


def test_stamps_of_several_shapes_are_read_together(tmp_path):
    stamps = [f"{moment:%Y}-{moment.month}-{moment.day} {moment:%H:%M}" for moment in MOMENTS]
    assert read(tmp_path, logged("when", stamps)).times_s.tolist() == SECONDS


@pytest.mark.parametrize("prefix", ["%H:%M:%S.000 -> ", "[%Y-%m-%d %H:%M:%S.000] "])
def test_a_serial_terminals_stamps_are_the_rows_times(tmp_path, prefix):
    lines = ["a,y", "", *(f"{a},{y}" for a, y in READINGS[:9])]
    stamps = [(MOMENTS[0] + timedelta(seconds=n * n)).strftime(prefix) for n in range(11)]
    rows = read(tmp_path, "".join(f"{s}{line}\n" for s, line in zip(stamps, lines, strict=True)))
    assert rows.x[:, 0].tolist() == READINGS[:9, 0].tolist()
    assert (rows.times_s - rows.times_s[0]).tolist() == [n * n - 4 for n in range(2, 11)]


@pytest.mark.parametrize("between", [" ", ";"])
def test_a_clock_needs_no_leading_zeros(tmp_path, between):
    moments = [MOMENTS[0] + timedelta(seconds=1111 * n) for n in range(80)]
    stamps = [f"{m.year}/{m.month}/{m.day}{between}{m.hour}:{m.minute}:{m.second}" for m in moments]
    rows = read(tmp_path, logged(f"date{between}time", stamps))
    assert rows.times_s.tolist() == [moment.timestamp() for moment in moments]


@pytest.mark.parametrize(
    ("header", "stamps", "step_s"),
    [
        ("Elapsed (mm:ss);a;y", [f"{n // 6:02}:{n % 6}0" for n in range(80)], 10),
        ("Time (hh:mm);a;y", [f"{n // 6:02}:{n % 6}0" for n in range(80)], 600),
        ("Time;a;y\n(ms);V;V", range(0, 40_000, 500), 0.5),
        ("Timestamp;a;y", [638_452_260_000_000_000 + n * 10**8 for n in range(80)], 10),
    ],
)
def test_the_unit_of_time_is_taken_from_wherever_it_shows(tmp_path, header, stamps, step_s):
    rows = read(tmp_path, f"{header}\n{logged('', stamps)}")
    assert np.diff(rows.times_s) == pytest.approx(step_s)


def test_a_waveforms_axis_is_a_time(tmp_path):
    rows = read(tmp_path, logged("X_Value", np.arange(80) / 2))
    assert (rows.names, rows.times_s[3]) == (("a",), 1.5)
