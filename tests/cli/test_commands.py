import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sensimnet as sn
from sensimnet.cli import app
from sensimnet.scenario.source import shipped
from tests.builders import write_table

ONE_PLAN = ["--policy", "optimal", "--set", "budget.replicas=8"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sensimnet(*arguments, status=0):
    result = CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def test_help_imports_nothing_heavy():
    script = "import sys, sensimnet.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "rich", "pandas", "matplotlib"} & set(modules)


def test_planning_drawn_rows_imports_nothing_heavy():
    script = (
        "import sys; from sensimnet.cli import app\n"
        "app(['plan'], standalone_mode=False); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"pandas", "matplotlib", "scipy.stats", "networkx", "simpy"} & set(modules)


def test_version_and_list():
    assert sensimnet("--version").stdout == f"sensimnet {sn.__version__}\n"
    lines = sensimnet("list").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert {"power-plant", "optimal", "pairwise", "nrf52840"} <= {
        line[:20].strip() for line in lines
    }


def test_run_prints_a_table_and_writes_a_folder_that_report_draws_again():
    result = sensimnet("run", "--rounds", 50, "--set", "budget.replicas=[4, 8]")
    assert max(map(len, result.stdout.splitlines())) <= 80
    assert "drawn" in result.stdout
    assert "Simulating" in result.stderr
    folder = Path("results/power-plant")
    assert len(json.loads((folder / "results.json").read_text())["results"]) == 12
    page = (folder / "report.html").read_bytes()
    (folder / "report.html").unlink()
    sensimnet("report", folder)
    assert (folder / "report.html").read_bytes() == page


def test_json_stands_alone_on_standard_output_and_plan_writes_nothing():
    Path("loud.py").write_text(
        "import sensimnet as sn\nprint('hello')\n"
        "sn.policy('loud')(lambda problem, budget: print('called') or [1, 1, 1, 1])\n"
    )
    result = sensimnet("plan", "--plugin", "loud.py", "--policy", "loud", "--json")
    rows = json.loads(result.stdout)["results"]
    assert rows[0]["predicted_mse"] == pytest.approx(52.5184, abs=1e-4)
    assert "mse" not in rows[0]
    assert [path.name for path in Path().iterdir()] == ["loud.py"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "powerplant"], 'Did you mean "power-plant"?'),
        (["run", "--data", "absent.csv"], "absent.csv"),
        (["run", "--set", "seed"], "Write KEY=VALUE"),
        (["run", "--set", "run.seed=[1"], "is not valid TOML"),
        (["run", "--jobs", "0"], "1 or more"),
        (["run", "--policy", "\x1b[2m"], r'no policy "\x1b[2m"'),
        (["run", "--set", "budget.target_mse=1"], "20.767"),
        (["run", "--engine", "batch", "--trace", "log.csv"], "no events to trace"),
        (["plan", "--policy", "uniform", "--set", "budget.replicas=2"], "budget is 2"),
        (["plan", "--plugin", "absent.py"], "absent.py"),
        (["plan", "--set", "sweep.run.seed=[1, 2]", "--export", "plan.csv"], "--set run.seed=1"),
        (["plan", "--export", "plan.txt"], "ends in one of .json, "),
        (["plan", "intel-lab"], "sensimnet init --from intel-lab"),
        (["report", "nowhere"], "Give a folder that `sensimnet run` wrote"),
        (["init"], "either a data file"),
        (["init", "--from", "feild"], 'Did you mean "field"?'),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(arguments, message):
    result = sensimnet(*arguments, status=2)
    [error] = [line for line in result.stderr.splitlines() if not line.endswith("...")]
    assert error.startswith("Error: ")
    assert message in error
    assert (result.stdout, [path for path in Path().rglob("*") if path.is_file()]) == ("", [])


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "--out", "."],
        ["run", "--trace", "results.csv"],
        ["plan", *ONE_PLAN, "--export", "results.csv"],
        ["init", "--from", "field", "--out", "results.csv"],
        ["init", "results.csv", "--target", "y", "--out", "results.csv", "--force"],
    ],
)
def test_no_command_replaces_a_users_file(arguments):
    Path("results.csv").write_text("mine")
    assert "results.csv" in sensimnet(*arguments, status=2).stderr
    assert Path("results.csv").read_text() == "mine"


def test_export_gives_each_sensor_and_node():
    mast = ["--set", "sensors.node={AT = '=mast', RH = '=mast'}"]
    for name in ("plan.csv", "plan.json") * 2:
        sensimnet("plan", *ONE_PLAN, *mast, "--export", name)
    lines = list(csv.DictReader(Path("plan.csv").read_text().splitlines()))
    columns = ("sensor", "node", "replicas", "slot", "next_hop")
    assert [[line[name] for name in columns] for line in lines] == [
        ["AT", "'=mast", "6", "0", "fusion"],
        ["V", "V", "1", "6", "fusion"],
        ["AP", "AP", "0", "", "fusion"],
        ["RH", "'=mast", "1", "0", "fusion"],
    ]
    plan = json.loads(Path("plan.json").read_text())
    assert plan["sensors"][0]["coefficient"] == float(lines[0]["coefficient"])
    assert plan["nodes"][0]["lifetime_days"] == plan["predicted_lifetime_days"]


def test_trace_logs_every_transmission():
    arguments = ["introduction", "--policy", "greedy", "--set", "budget.replicas=6", "--rounds", 3]
    [row] = json.loads(sensimnet("run", *arguments, "--trace", "log.csv", "--json").stdout)[
        "results"
    ]
    events = list(csv.DictReader(Path("log.csv").read_text().splitlines()))
    assert sum(event["what"] == "transmit" for event in events) == row["transmissions"] == 18
    assert (events[-1]["policy"], events[-1]["round"], row["engine"]) == ("greedy", "2", "events")


def test_init_then_plan_from_another_folder():
    write_table(Path("my log.csv"))
    assert '"a"\n  "b"\n  "y"' in sensimnet("init", "my log.csv", status=2).stderr
    sensimnet("init", "my log.csv", "--target", "y", "--out", "studies/my.toml")
    results = json.loads(sensimnet("plan", "studies/my.toml", "--json").stdout)
    assert results["data"]["rows_used"] == 200
    sensimnet("init", "--from", "field", "--out", "studies/my.toml", "--force")
    assert Path("studies/my.toml").read_bytes() == shipped()["field"].read_bytes()


def test_list_names_an_installed_policy_that_does_not_load(tmp_path, monkeypatch):
    record = tmp_path / "broken-1.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: broken\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[sensimnet.policies]\nbroken = absent:policy\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert sensimnet("list").stderr.startswith('Warning: Policy "broken" (absent:policy) does not')


def test_a_plan_file_for_boosting_is_refused_before_planning(monkeypatch):
    monkeypatch.delattr("sensimnet.study.studies._plan")
    refused = sensimnet("plan", "--set", "model.kind=boosting", "--export", "plan.json", status=2)
    assert 'never a pickle, so not the model "boosting"' in refused.stderr
