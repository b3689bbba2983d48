"""One study gives one result wherever it runs, and however often it is stopped."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

import sensimnet as sn
from sensimnet.allocation import load_plugin
from sensimnet.study import cluster, fingerprints
from sensimnet.study.results import read_results
from sensimnet.study.studies import run_study
from sensimnet.study.workers import Workers
from tests.builders import loaded, write_table

STUDY = {
    "network.layout": {"width_m": 150, "height_m": 150, "relays": 3},
    "link.kind": "packet",
    "run.policies": ["optimal", "plugged"],
    "run.repeats": 2,
    'sweep."link.loss"': [0, 0.2],
}
PLUGIN = """
import os, pathlib, time
import sensimnet as sn

@sn.policy("plugged")
def plugged(problem, budget, rng):
    if budget.kind == "replicas" and (log := os.environ.get("CALLS")):
        with open(log, "a") as file:
            print(budget.value, file=file)
        while budget.value == 7 and pathlib.Path("hold").exists():
            time.sleep(0.05)
    return [1, int(rng.integers(2))]
"""


@pytest.fixture
def plugin(tmp_path):
    path = tmp_path / "plugin.py"
    path.write_text(PLUGIN)
    load_plugin(path)
    return path


class Stop(Exception):
    pass


def stopped_after(steps):
    def progress(doing, share):
        nonlocal steps
        steps -= 1
        if steps < 0:
            raise Stop

    return progress


def kept_count(scenario, folder):
    said = []
    run_study(scenario, Workers(1, keep_in=folder, progress=lambda doing, _: said.append(doing)))
    return len({doing.split()[0] for doing in said if "kept from before" in doing})


def test_two_processes_give_the_results_of_one(plugin):
    assert run_study(loaded(STUDY), Workers(2)) == run_study(loaded(STUDY), Workers(1))


def test_a_study_stopped_at_any_cell_goes_on_to_the_same_results(plugin, tmp_path):
    whole = run_study(loaded(STUDY), Workers(1))
    for steps in (1, 5, 11):
        folder = tmp_path / str(steps)
        with pytest.raises(Stop):
            run_study(loaded(STUDY), Workers(1, keep_in=folder, progress=stopped_after(steps)))
        cells = sorted(folder.iterdir())
        assert len(cells) >= steps - 1
        cells[0].write_text("[{")  # A damaged cell is run again.
        assert run_study(loaded(STUDY), Workers(1, keep_in=folder)) == whole


def test_no_cell_is_reused_after_a_change(plugin, tmp_path, monkeypatch):
    folder, rows = tmp_path / "cells", tmp_path / "rows.csv"
    (tmp_path / "links.txt").write_text("a fusion 0.9\nb fusion 0.9\n")
    changes = write_table(rows) | {"run.policies": "plugged"}
    changes["network.links"] = str(tmp_path / "links.txt")
    assert [kept_count(loaded(changes), folder) for _ in range(2)] == [0, 2]
    assert kept_count(loaded(changes | {"link.loss": 0.1}), folder) == 0
    write_table(rows, seed=1)
    assert kept_count(loaded(changes), folder) == 0
    (tmp_path / "links.txt").write_text("a fusion 0.9\nb fusion 0.8\n")
    assert kept_count(loaded(changes), folder) == 0
    plugin.write_text(PLUGIN.replace("[1,", "[2,"))
    load_plugin(plugin)
    assert kept_count(loaded(changes), folder) == 0
    monkeypatch.setattr(fingerprints, "versions", lambda: {"sensimnet": "99"})
    assert kept_count(loaded(changes), folder) == 0


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_the_same_command_goes_on_after_ctrl_c_and_after_a_kill(plugin, tmp_path):
    calls, hold = tmp_path / "calls", tmp_path / "hold"
    command = [sys.executable, "-m", "sensimnet", "run", "introduction", "--plugin", plugin]
    command += ["--policy", "plugged", "--set", "budget.replicas=[100, 7]", "--rounds", "50"]
    command += ["--set", "sensors.max_replicas=3", "--jobs", "1", "--out", "out"]

    def start(hash_seed):
        calls.write_text("")
        environment = os.environ | {"CALLS": str(calls), "PYTHONHASHSEED": hash_seed}
        return subprocess.Popen(
            command,
            cwd=tmp_path,
            env=environment,
            stderr=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    hold.touch()
    for stop, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        with start(str(stop.value)) as process:
            while "7" not in calls.read_text().split():
                assert process.poll() is None
                time.sleep(0.05)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
    hold.unlink()
    with start("0") as process:
        assert "1 of 2 kept from before" in process.communicate()[1]
    assert "100" not in calls.read_text().split()
    overrides = {"budget.replicas": [100, 7], "run.policies": "plugged", "run.rounds": 50}
    whole = sn.run("introduction", overrides | {"sensors.max_replicas": 3}).to_dict()
    assert read_results(tmp_path / "out").model_dump(mode="json")["results"] == whole["results"]
    assert not (tmp_path / "out" / ".sensimnet-cells").exists()


def test_a_lost_process_is_one_clear_message():
    sn.policy("fatal")(lambda problem, budget: os._exit(1))
    with pytest.raises(sn.InputError, match="A worker process was lost"):
        run_study(loaded({"run.policies": ["fatal", "uniform"]}), Workers(2))


def test_a_dask_cluster_gives_the_same_results_without_our_files(plugin, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    # The workers cannot import this module, and one of them dies on meeting its policy.
    (tmp_path / "only_here.py").write_text(
        "import os, sensimnet as sn\n"
        "def spare():\n    return [2, 1]\n"
        "@sn.policy('imported')\n"
        "def imported(problem, budget):\n"
        f"    if os.getpid() != {os.getpid()} and not os.path.exists({str(tmp_path / 'died')!r}):\n"
        f"        open({str(tmp_path / 'died')!r}, 'w').close()\n"
        "        os._exit(1)\n"
        "    return spare()\n"
    )
    changes = STUDY | write_table(tmp_path / "rows.csv")
    changes["run.policies"] = ["optimal", "plugged", "imported"]
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
        local_directory=str(tmp_path),
    ) as workers:
        with monkeypatch.context() as patch:
            patch.syspath_prepend(tmp_path)
            __import__("only_here")
        here = run_study(loaded(changes), Workers(1))
        (tmp_path / "only_here.py").unlink()
        plugin.unlink()
        there = run_study(loaded(changes), Workers(scheduler=workers.scheduler_address))
    assert there == here
    assert (tmp_path / "died").exists()


def test_an_unreachable_scheduler_is_one_clear_message(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(sn.InputError, match=f"No Dask scheduler answers at {address}"):
            run_study(loaded(), Workers(scheduler=address))
