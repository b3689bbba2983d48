"""A rule of one's own, through public names only."""

import json
import math
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn
from sensimnet.rules import RULES

EXAMPLE = Path(__file__).parents[2] / "scenarios" / "dual_prediction.py"
ROWS = np.arange(1200)
LOG = pd.DataFrame({"a": 21 + 2 * np.sin(ROWS / 40), "b": 5 + np.cos(ROWS / 25)})
LORA = {"radio": {"preset": "sx1276", "spreading_factor": 9}}
MACS = {"tdma": {}, "csma": {"network": {"mac": "csma"}}, "lorawan": LORA}


@pytest.fixture(autouse=True)
def forget_rules():
    before = dict(RULES)
    runpy.run_path(str(EXAMPLE))
    yield
    RULES.clear()
    RULES.update(before)


def scenario(plans, engine="batch", file=LOG, **tables):
    return {
        "data": {"file": file, "targets": "all"},
        "sensors": {"noise_variance": 0},
        "run": {"period_s": 600, "rounds": 300, "engine": engine},
        "plans": plans,
    } | tables


def rows(*given, jobs=1, **tables):
    sweep = {"run.seed": [0]}  # A sweep has no recommendation to search for.
    return sn.run(scenario(*given, sweep=sweep, **tables), jobs=jobs).to_dict()["results"]


def define(name, send, receive=lambda now, message: message[0] if message else math.nan):
    @sn.rule(name)
    class Mine(sn.Rule):
        def sender(self):
            return send

        def receiver(self):
            return receive


def test_the_example_runs(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "dual prediction" in capsys.readouterr().out


@pytest.mark.parametrize("mac", MACS)
def test_dual_prediction_beats_a_deadband_on_smooth_rows_on_both_engines(mac):
    plans = {"d": {"replicas": 1, "threshold": 0.1}, "t": {"rule": "trend", "threshold": 0.1}}
    (deadband, batch), (_, events) = (rows(plans, e, **MACS[mac]) for e in ("batch", "events"))
    assert batch["frames"] == events["frames"] < 0.6 * deadband["frames"]
    assert batch["mse"] < 0.1**2
    assert batch["energy_mj"] == pytest.approx(events["energy_mj"], rel=0.02)
    assert batch["energy_mj"] == pytest.approx(batch["predicted_energy_mj"], rel=0.1)
    assert batch["rules"]["a"]["kind"] == "trend"
    assert batch["rules"]["a"]["threshold"] == 0.1


@pytest.mark.parametrize("engine", ["batch", "events"])
@pytest.mark.parametrize("mac", MACS)
def test_a_message_costs_what_a_value_of_its_size_costs(mac, engine):
    define("six", lambda now, reading, must: (reading, 1, 2, 3, 4, 5))
    tables = MACS[mac] | {"link": {"kind": "packet", "loss": 0.2}}
    tables["network"] = tables.get("network", {}) | {"acks": True}
    [ours] = rows({"p": {"rule": "six"}}, engine, **tables)
    tables["radio"] = tables.get("radio", {}) | {"payload_bytes": 12}
    [wide] = rows({"p": {"replicas": 1, "smoothing": 0.999}}, engine, **tables)
    # LoRaWAN's retries are spread over a time that goes by radio.payload_bytes.
    latency = [] if mac == "lorawan" else ["latency_ms"]
    for name in "energy_mj", "transmissions", "delivery_ratio", *latency:
        assert ours[name] == pytest.approx(wide[name], rel=0.02 if mac == "lorawan" else 1e-9)


@pytest.mark.parametrize("mac", ["tdma", "csma"])
def test_each_sensor_pays_for_its_own_size(mac):
    define("ten", lambda now, reading, must: (reading,) * 10)
    plan = {"rule": {"a": "ten", "b": "replicas"}}
    for engine in "batch", "events":
        [row] = rows({"p": plan}, engine, **MACS[mac])
        # A byte takes 32 µs, and headers 17 bytes. A CC2420 sends with 17.4 mA at 3 V.
        sent_mj = (17 + 20 + 17 + 2) * 32e-6 * 17.4 * 3
        assert row["state_energy_mj"]["transmit"] == pytest.approx(sent_mj, rel=0.01)


def test_a_message_arrives_as_it_is_but_for_noise_on_its_first_number():
    sent, received = {}, {}
    define(
        "spy",
        lambda now, reading, must: sent.setdefault(reading, (1e6, reading)),
        lambda now, message: received.setdefault(now, message) and 0.0,
    )
    rows({"p": {"rule": "spy", "replicas": [1, 0]}}, link={"noise_variance": 4.0})
    first, second = np.transpose(list(received.values()))
    assert (first.mean(), first.std()) == (pytest.approx(1e6, abs=0.2), pytest.approx(2, rel=0.1))
    assert set(second) <= set(sent)


def test_a_sender_is_told_when_its_heartbeat_is_due():
    define("quiet", lambda now, reading, must: (reading,) if must else None)
    [row] = rows({"p": {"rule": "quiet", "heartbeat": 10}})
    assert row["frames"] == 2 * 30


@pytest.mark.parametrize(
    ("send", "words"),
    [
        (lambda now, reading, must: (1 / (now - 200),), "raised ZeroDivisionError"),
        (lambda now, reading, must: (reading,) * (1 + (now > 50)), "must all have one length"),
        (lambda now, reading, must: (math.inf,), "a tuple of finite numbers"),
        (lambda now, reading, must: reading, "a tuple of finite numbers"),
        (lambda now, reading, must: (reading,) * 70, "its radio allows 116"),
    ],
)
def test_a_faulty_rule_fails_its_own_rows(send, words):
    define("faulty", send)
    good, bad = rows({"good": 1, "bad": {"rule": "faulty"}})
    assert (good["feasible"], bad["feasible"]) == (True, False)
    assert words in bad["reason"]
    assert '"faulty"' in bad["reason"]
    assert "allows" in words or f"{__file__}, line" in bad["reason"]


def test_a_receiver_that_runs_out_fails_its_own_rows():
    define("short", lambda now, reading, must: (reading,), lambda now, message: next(iter(())))
    good, bad = rows({"good": 1, "bad": {"rule": "short"}})
    assert good["feasible"]
    assert "raised StopIteration" in bad["reason"]


def test_the_table_names_a_rule_that_has_no_settings_of_its_own(tmp_path):
    define("bare", lambda now, reading, must: (reading,))
    overrides = {"run.policies": "p", "run.baseline": "p"}
    plan = sn.run(scenario({"p": {"rule": "bare"}}), overrides, jobs=1).recommended
    plan.save(tmp_path / "plan.csv")
    assert set(pd.read_csv(tmp_path / "plan.csv")["rule"]) == {"bare"}


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        ({"rule": "trand", "threshold": 1}, 'Did you mean "trend"'),
        ({"rule": "trend"}, "needs threshold"),
        ({"rule": "trend", "threshold": 1, "dampng": 0.5}, 'Did you mean "damping"'),
        ({"rule": "trend", "threshold": "high"}, "threshold is 'high'"),
        ({"replicas": 1, "damping": 0.5}, "damping"),
    ],
)
def test_a_wrong_plan_is_refused_by_name(plan, words):
    with pytest.raises(sn.InputError, match=words):
        rows({"p": plan})


def test_a_setting_may_not_be_named_like_a_shared_key():
    with pytest.raises(sn.InputError, match="setting named replicas"):

        @sn.rule("mine")
        class Mine(RULES["trend"]):
            replicas: int = 3


def test_a_plan_is_saved_and_opens_only_where_its_rule_is_loaded(tmp_path):
    plan = {"rule": "trend", "threshold": {"a": 0.1, "b": 0.2}, "damping": 0.9, "heartbeat": 50}
    results = sn.run(scenario({"t": plan}), {"run.policies": "t", "run.baseline": "t"}, jobs=1)
    results.recommended.save(tmp_path / "plan.json")
    opened = sn.load_plan(tmp_path / "plan.json")
    assert opened.rules == results.recommended.rules
    assert [(rule.threshold, rule.damping) for rule in opened.rules] == [(0.1, 0.9), (0.2, 0.9)]
    del RULES["trend"]
    with pytest.raises(sn.InputError, match='the rule "trend" is not loaded'):
        sn.load_plan(tmp_path / "plan.json")


def test_a_plugins_rule_reaches_workers_and_is_reported_and_applied(tmp_path):
    def command(*words):
        call = [Path(sys.executable).with_name("sensimnet"), *words, "--plugin", EXAMPLE]
        done = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    LOG.to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "s.toml").write_text(
        'data = { file = "log.csv", targets = "all" }\nsensors.noise_variance = 0\n'
        'run.rounds = 300\nplans.t = { rule = "trend", threshold = 0.1 }\n'
        'plans.u = { rule = "trend", threshold = 0.2 }\nrun.policies = ["t"]\nrun.baseline = "t"'
    )
    command("run", "s.toml", "--out", "out", "--jobs", "2")
    assert "trend" in (tmp_path / "out" / "report.html").read_text()
    applied = json.loads(command("apply", "out/plan.json", "log.csv", "--json"))
    assert 0 < applied["mse"] < 0.1**2
    assert applied["frames_per_round"] < 0.3


def test_a_rule_is_a_policy_that_keeps_its_budget_and_beats_on_change_on_smooth_rows():
    tables = scenario({}, budget={"frames": 0.1}, sweep={"run.seed": [0]})
    tables["run"]["policies"] = ["on-change", "trend"]
    ours, theirs = sn.run(tables, jobs=1).to_dict()["results"]
    assert theirs["rules"]["a"]["kind"] == "trend"
    assert 0.07 < theirs["predicted_frames_per_round"] <= 0.1
    assert theirs["mse"] < ours["mse"]
