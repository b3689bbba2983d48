"""Tables whose rows are not one series of moments get a warning, and ordinary ones do not."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from tests.data.files import read

READINGS = np.random.default_rng(2).normal(20, 3, (120, 2)).round(2)


def stamp(minutes):
    return datetime(2024, 3, 15, 9) + timedelta(minutes=minutes)


def logged(header, starts):
    lines = [f"{start},{a},{y}" for start, (a, y) in zip(starts, READINGS, strict=True)]
    return "\n".join([f"{header},a,y", *lines, ""])


@pytest.mark.parametrize("step", [1, -1])
def test_nodes_logged_one_after_another_are_named_with_the_key(tmp_path, step):
    starts = [f"{stamp(n % 40 * 10 + n // 40)},{n // 40 + 1}" for n in range(120)][::step]
    rows = read(tmp_path, logged("when,unit", starts))
    assert 'data.long = {time = "when", sensor = "unit"' in rows.warnings[0]
    assert (rows.names, rows.step_s) == (("a",), 600)


@pytest.mark.parametrize(("name", "warned"), [("device", True), ("wind", False)])
def test_nodes_that_report_in_any_order_are_known_by_their_column(tmp_path, name, warned):
    labels = np.random.default_rng(0).choice(["N", "S", "W"], 120)
    starts = [f"{stamp(n)},{label}" for n, label in enumerate(labels)]
    warnings = read(tmp_path, logged(f"when,{name}", starts)).warnings
    assert ["several nodes" in warning for warning in warnings] == [True] * warned


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %I:%M", "%I:%M"])
def test_a_clock_with_no_am_or_pm_is_shown_by_line(tmp_path, spelling):
    starts = [stamp(10 * n).strftime(spelling) for n in range(120)]
    (warning,) = read(tmp_path, logged("when", starts)).warnings
    assert "turn back at lines 26, 98" in warning


@pytest.mark.parametrize(
    "minutes",
    [
        [10 * n - 60 * (n > 50) for n in range(120)],
        range(12_000, 0, -100),
        np.random.default_rng(0).permutation(120) * 100.0,
    ],
    ids=["end of summer time", "newest first", "shuffled"],
)
def test_ordinary_orders_get_no_warning(tmp_path, minutes):
    assert read(tmp_path, logged("when", map(stamp, minutes))).warnings == ()


@pytest.mark.parametrize(("pace", "warned"), [(10, False), (20, True)])
def test_sensors_side_by_side_must_keep_step(tmp_path, pace, warned):
    starts = [f"{stamp(10 * n)},{n % 7 / 3:.2f},{stamp(pace * n + 1)}" for n in range(120)]
    warnings = read(tmp_path, logged("first,b,second", starts)).warnings
    assert ['"first" and "second"' in warning for warning in warnings] == [True] * warned
