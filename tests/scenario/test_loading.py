import json
import tomllib
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from sensimnet.core.errors import InputError
from sensimnet.scenario.aims import budget_values, run_rounds
from sensimnet.scenario.loading import load
from sensimnet.scenario.overrides import parse_setting
from sensimnet.scenario.source import SHIPPED_FOLDER, shipped
from tests.builders import loaded

TEXT = 'title = "Süd °C"\n[link]\nkind = "packet"\n[budget]\nreplicas = 4\n'


def scenario_of(tmp_path, content, overrides=None):
    path = tmp_path / "my.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load(path, overrides).scenario


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("packet", "Packet"),
        TEXT.replace("4", "4.0"),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    assert scenario_of(tmp_path, saved) == scenario_of(tmp_path, TEXT)


@pytest.mark.parametrize(
    "typed",
    [r'"logs\new\day.csv"', r'"logs\\new\\day.csv"', r"'logs\new\day.csv'", '"logs/new/day.csv"'],
)
def test_paths_are_relative_to_the_file_with_either_slash(tmp_path, typed):
    scenario = scenario_of(tmp_path, f"[data]\nfile = {typed}\n")
    assert Path(scenario.data.file) == tmp_path / "logs" / "new" / "day.csv"


def test_paths_in_overrides_are_relative_to_the_shell_and_drop_the_drawn_rows():
    data = load("power-plant", {"data.file": Path("rows.csv")}).scenario.data
    assert (data.file, data.synthetic, data.target) == ("rows.csv", None, "PE")


def test_a_budget_replaces_the_files_and_two_overrides_stand_together():
    scenario = load("power-plant", {"budget.target_mse": 30, "budget.lifetime_days": 9}).scenario
    assert budget_values(scenario) == ("target_mse", [30], {"lifetime_days": 9})
    scenario = load("power-plant", {"budget.lifetime_days": 9}).scenario
    assert budget_values(scenario) == ("lifetime_days", [9], {})


def test_steps_include_their_stop():
    scenario = loaded({"budget.replicas": {"start": 4, "stop": 12, "step": 4}}).scenario
    assert budget_values(scenario) == ("replicas", [4, 8, 12], {})


def test_one_sensor_of_a_list_or_of_a_number_can_be_set():
    sensors = load(
        "power-plant", {"sensors.noise_variance.V": 2, "sensors.reading_mj.AT": 1}
    ).scenario.sensors
    assert sensors.noise_variance == {"AT": 8, "V": 2, "AP": 1, "RH": 1}
    assert load(
        "introduction", {"sensors.noise_variance.x2": 1}
    ).scenario.sensors.noise_variance == {
        "default": 4,
        "x2": 1,
    }


def test_numpy_values_will_do():
    overrides = {"sensors.noise_variance": np.array([1, 2]), "run.seed": np.int64(3)}
    assert (
        loaded(overrides).scenario
        == loaded({"sensors.noise_variance": (1, 2), "run.seed": 3}).scenario
    )


def test_a_quoted_key_may_hold_dots_and_equals_signs():
    assert parse_setting('sensors.node."a.b=c"=mast') == ('sensors.node."a.b=c"', "mast")


def test_a_period_of_a_tenth_over_one_second_is_ten_rounds():
    run = load("introduction", {"run.days": 1 / 86_400, "run.period_s": 0.1}).scenario
    assert run_rounds(run) == 10


def test_a_sweep_takes_every_combination_and_a_set_key_leaves_it(tmp_path):
    path = tmp_path / "my.toml"
    path.write_text('[sweep]\n"link.loss" = [0, 0.5]\nrun.seed = [1, 2]\n')
    points = [(point.scenario.link.loss, point.scenario.run.seed) for point in load(path).points]
    assert points == [(0, 1), (0, 2), (0.5, 1), (0.5, 2)]
    sweeps = [point.sweep for point in load(path, {"run.seed": 7}).points]
    assert sweeps == [{"link.loss": 0}, {"link.loss": 0.5}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[run]\nseed = 1,5\n", r"my\.toml: this is not valid TOML: .*line 2"),
        ("format = 2\nfuture = 1\n", "format 2, and this version reads up to format 1. Upgrade"),
        ("title = " + "[" * 5000 + "]" * 5000, "nested past the limit of 16"),
        ("a" + ".a" * 30 + " = 1", "nested past the limit of 16"),
        ('format = "1"', 'format must be 1, not "1"'),
        ('run.seed = "1"', 'run.seed must be a whole number, not "1". Remove the quotes'),
        ("format =\N{NO-BREAK SPACE}1", "line 1.*no-break spaces"),
        (b"\x81\x00\x90", "not a text file"),
        (
            '[sweep]\n"link.los" = [0]\n',
            r'in \[sweep\], link\.los is not a key\. Did you mean "loss"',
        ),
        ('[sweep]\n"link.loss" = [0, 2]\n', r"in \[sweep\], link\.loss must be at most 1, not 2"),
        ("[run]\nrounds = 5\ndays = 2\n", "run.rounds and run.days stand in for each other"),
        ("[[faults]]\nkind = 'dead'\nstart = 1\n", r'faults\[1\]\.start is not a key.*"start_s"'),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_mistakes_in_a_file(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        scenario_of(tmp_path, content)


def test_the_shipped_json_schema_accepts_every_shipped_scenario():
    schema = json.loads((SHIPPED_FOLDER / "scenario.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for path in shipped().values():
        validator.validate(tomllib.loads(path.read_text(encoding="utf-8")))
    assert not validator.is_valid({"link": {"los": 0.1}})
