import numpy as np
import pytest

from sensimnet.core.errors import InputError
from tests.data.files import read, table

VALUES = np.random.default_rng(2).normal(20, 3, (40, 3)).round(2)


def stamp(seconds):
    return f"{np.datetime64('2024-03-05T10:00:00') + np.timedelta64(int(seconds), 's')}"


def long(pattern, header, delays_s=(0, 0, 0), by_sensor=False, skip=()):
    cells = [(row, at) for row in range(40) for at in range(3) if (row, at) not in skip]
    lines = [
        pattern.format(t=stamp(60 * row + delays_s[at]), s="aby"[at], n=at + 1, v=VALUES[row, at])
        for row, at in (sorted(cells, key=lambda cell: cell[1]) if by_sensor else cells)
    ]
    return "\n".join([header, *lines]) + "\n"


@pytest.mark.parametrize(
    ("content", "target"),
    [
        (long("{t},{s},{v}", "time,sensor,value"), "y"),
        (long("{s},{v},{t}", "what,how much,when", by_sensor=True), "y"),
        (long("{t},{s},{v}", ""), "y"),
        (long("{t},{n},{v}", "time,node_id,temperature"), "3"),
        (long("{t},{n},{v}", "time,sensor,value", (0, 1, 3)), "3"),
        (long("{t},{n},{v}", ""), "3"),
        (long("{t},hall,{s},{v},unit {n},9{n}", "time,site,sensor,value,unit,quality"), "y"),
        (long("{t},{s},{v}", "time,sensor,value", (0, 2, 5)), "y"),
        (long("{t},{s},{v}", "time,sensor,value", (0, 20, 40), by_sensor=True), "y"),
        (
            long(
                ",0,2024-03-05T00:00:00Z,{t},{v},{s}",
                "#group,no\n,table,_start,_time,_value,_field",
            ),
            "y",
        ),
    ],
    ids=range(10),
)
def test_a_long_table_gives_a_column_for_each_sensor(tmp_path, content, target):
    rows = read(tmp_path, content, target)
    assert table(rows) == VALUES.tolist()
    assert "a long table of 120 rows" in rows.layout


def test_a_lost_report_is_not_filled_in(tmp_path):
    for delays_s in [(0, 0, 0), (0, 2, 5)]:
        rows = read(tmp_path, long("{t},{s},{v}", "time,id,value", delays_s, skip=[(7, 0)]))
        assert table(rows) == np.delete(VALUES, 7, axis=0).tolist()
        assert any("different moments" in warning for warning in rows.warnings) == any(delays_s)


def test_a_name_typed_in_another_way_once_is_the_same_sensor(tmp_path):
    content = long("{t},{s},{v}", "time,sensor,value").replace(",y,", ",Y.,", 1)
    assert table(read(tmp_path, content)) == VALUES.tolist()


def test_the_slowest_sensor_sets_the_rows(tmp_path):
    fast = [f"{stamp(10 * n)},a,{n}" for n in range(60)]
    slow = [f"{stamp(60 * n + 12)},y,{n * n}" for n in range(10)]
    rows = read(tmp_path, "\n".join(["time,sensor,value", *fast, *slow]))
    assert table(rows) == [[6 * n + 1, n * n] for n in range(10)]


def test_a_wide_table_with_one_reading_in_each_row_is_matched_too(tmp_path):
    lines = [
        f"{stamp(60 * row + at)},{',' * at}{VALUES[row, at]}{',' * (2 - at)}"
        for row in range(40)
        for at in range(3)
    ]
    assert table(read(tmp_path, "\n".join(["time,a,b,y", *lines]))) == VALUES.tolist()


def test_a_device_and_a_quantity_together_name_a_sensor(tmp_path):
    header = "time,device,quantity,value"
    content = long("{t},hall,{s},{v}", header) + long("{t},loft,{s},1{v}", "")
    rows = read(tmp_path, content, "hall y", ("hall a", "hall b"))
    assert table(rows) == VALUES.tolist()


def test_two_readings_of_one_moment_are_averaged_with_a_warning(tmp_path):
    content = long("{t},{s},{v}", "time,sensor,value") + f"{stamp(0)},y,{VALUES[0, 2] + 2}\n"
    rows = read(tmp_path, content)
    assert rows.y[0] == pytest.approx(VALUES[0, 2] + 1)
    assert "averaged" in rows.warnings[0]


def test_several_quantities_a_node_are_pooled_until_a_key_picks_one(tmp_path):
    content = long("{t},{n},{v},1{v}", "time,mote,temperature,light")
    pooled = read(tmp_path, content, "light")
    assert len(pooled.y) == 120
    assert "data.long" in pooled.warnings[0]
    assert (
        table(read(tmp_path, content, "3", long=("time", "mote", "temperature"))) == VALUES.tolist()
    )
    with pytest.raises(InputError, match=r'no column "mole". Did you mean "mote"'):
        read(tmp_path, content, "3", long=("time", "mole", "light"))


def test_a_column_of_states_does_not_make_a_wide_table_long(tmp_path):
    lines = [
        f"{stamp(n)},{['on', 'off'][n % 7 > 2]},{a},{b},{y}" for n, (a, b, y) in enumerate(VALUES)
    ]
    rows = read(tmp_path, "\n".join(["time,fan,a,value,y", *lines]))
    assert (table(rows), rows.warnings) == (VALUES.tolist(), ())
