"""Many changes in one frame: the rule, both engines, and the exported C and JavaScript."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sensimnet as sn
from sensimnet.core.compiled import compiled
from sensimnet.core.ends import Ends
from sensimnet.core.errors import Infeasible
from sensimnet.core.estimator import Received
from sensimnet.core.plan import wiring_of
from sensimnet.core.quantiser import Quantiser
from sensimnet.core.sending import Wiring
from sensimnet.core.series import Series
from sensimnet.core.streams import Streams
from sensimnet.planning.evaluate import Trial
from sensimnet.planning.replay import Replay
from sensimnet.rules import Batched
from sensimnet.rules.batched import _NONE, _unpack
from sensimnet.rules.kinds import read_rule
from tests.field.logs import applied
from tests.field.test_node_code import decoded, on_nodes

LORA = {"radio": {"preset": "sx1276", "spreading_factor": 9}}
MACS = {"tdma": {}, "csma": {"network": {"mac": "csma"}}, "lorawan": LORA}


def walk(rows, names="abc", seed=0):
    steps = np.random.default_rng(seed).normal(0, 0.1, (rows, len(names)))
    return pd.DataFrame(20 + steps.cumsum(axis=0), columns=list(names))


def run(plan, log=None, period_s=600, **tables):
    log = walk(2400) if log is None else log
    scenario = {
        "data": {"file": log, "targets": "all"},
        "sensors": {"noise_variance": 0, "node": {"a": "mast", "b": "mast"}}
        | tables.pop("sensors", {}),
        "run": {"period_s": period_s, "rounds": 1300, "policies": ["p"], "baseline": "p"},
        "plans": {"p": {"rule": "batched", "threshold": 0.2, "delay": 24} | plan},
    }
    return sn.run(scenario | tables, jobs=1)


def pack(node, messages):
    """Return the frames that a node put in these messages, by the round in which each left."""
    sizes, data = messages.sizes[node.sensors[0]], messages.contents[node.sensors[0]]
    offsets = np.flatnonzero(sizes)
    frames = map(bytes, np.split(data, sizes[offsets].cumsum()))
    return dict(zip((messages.first_round + offsets).tolist(), frames, strict=False))


def unpack(node, frame):
    """Return what one frame says, as the exported decoder does: each value with its age."""
    due = np.full((len(node.sensors), node.delay + 1), _NONE)
    data, sizes = np.frombuffer(frame, np.uint8).copy(), np.array([len(frame)], dtype=np.int16)
    compiled(_unpack)(node.coding, data, sizes, sizes > 0, due)
    return {
        wiring.sensor: [
            {"age": node.delay - at, "value": wiring.quantiser.decode(levels[at]).item()}
            for at in np.flatnonzero(levels != _NONE).tolist()
        ]
        for wiring, levels in zip(node.wiring, due, strict=True)
        if levels.max() != _NONE
    }


def test_a_frame_is_as_the_manual_describes_it():
    wiring = Wiring("a", quantiser=Quantiser(8, 0, 255), packed=True)
    ends = Ends([Batched(threshold=2.5, grid=2, delay=4)], [wiring])  # A stride is 5 levels.
    [node], messages = ends.exchanges, ends.send(0, np.array([[100.0, 102, 111, 104, 104]]))
    # Place 0 and its level; 2 rounds on, up 2 strides; 1 on, down 1; 2 on, the end.
    frame = int("1 01100100  010 0 010  1 1 1  010  00".replace(" ", ""), 2).to_bytes(3)
    assert pack(node, messages) == {4: frame}
    values = [{"age": 4, "value": 100}, {"age": 2, "value": 110}, {"age": 1, "value": 105}]
    assert unpack(node, frame) == {"a": values}


@pytest.mark.parametrize("mac", MACS)
def test_no_miss_passes_the_threshold_and_the_engines_agree(mac):
    both = {"run.engine": ["batch", "events"]}
    batch, events = run({}, sweep=both, **MACS[mac]).to_dict()["results"]
    for row in batch, events:
        assert row["delivery_ratio"] < 1 or max(row["worst_miss_by_target"].values()) <= 0.2
        assert row["energy_mj"] == pytest.approx(row["predicted_energy_mj"], rel=0.1)
    assert batch["frames"] == events["frames"] < 2 * 1300 / 15
    sending_mj = [row["state_energy_mj"]["transmit"] for row in (batch, events)]
    assert sending_mj[0] == pytest.approx(sending_mj[1])


@pytest.mark.parametrize("mac", ["csma", "lorawan"])
@pytest.mark.parametrize("in_turns", [False, True])
def test_planning_expects_the_collisions_of_long_frames(mac, in_turns):
    """Nodes that send in the same rounds collide, and those that take turns do not."""
    nodes = 12
    plan = {"threshold": 0.02, "heartbeat": 24, "frame_bytes": 60}
    scenario = {
        "data": {"synthetic": {"coefficients": [1] * nodes, "persistence": 0.99}},
        "sensors": {"noise_variance": 0},
        "link": {"kind": "packet"},
        "run": {"period_s": 10, "rounds": 20_000, "policies": ["p"]},
        "plans": {"p": {"rule": "batched", "delay": 24, **plan}},
        **MACS[mac],
    }
    scenario["plans"]["p"]["head_start"] = [2 * node * in_turns for node in range(nodes)]
    [row] = sn.run(scenario | {"sweep": {"run.seed": [0]}}, jobs=1).to_dict()["results"]
    rules = list(map(read_rule, row["rules"].values()))
    expected = Trial(sn.load_problem(scenario), rules, Streams()).loaded.network.noise.delivery
    assert (row["delivery_ratio"] == 1) == in_turns
    assert 1 - expected.mean() == pytest.approx(1 - row["delivery_ratio"], rel=0.15)
    assert row["predicted_energy_mj"] == pytest.approx(row["energy_mj"], rel=0.03)


def test_the_policy_lets_nodes_take_turns_so_that_a_long_delay_keeps_its_miss():
    scenario = {
        "data": {"file": walk(6000, "abcdefghi").div(4), "targets": "all"},
        "sensors": {"noise_variance": 0},
        "radio": LORA["radio"] | {"spreading_factor": 12},
        "budget": {"within": 0.2, "delay_s": 144 * 300},
        "run": {"period_s": 300, "rounds": 1500, "policies": ["batched"]},
        "sweep": {"run.seed": [0, 1, 2]},
    }
    for row in sn.run(scenario, jobs=1).to_dict()["results"]:
        assert len({rule["head_start"] for rule in row["rules"].values()}) == 9
        assert max(row["worst_miss_by_target"].values()) <= 0.2


def timed_walk(gap_rounds=0):
    """Return a log of related sensors, which lacks so many rounds among its held-out rows."""
    log = walk(2400)
    log["c"] = log["a"] + 0.3 * log["c"]
    rounds = np.arange(2400) + gap_rounds * (np.arange(2400) >= 2000)
    return log.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(600 * rounds, "s"))


def test_no_miss_passes_the_threshold_at_a_gap_in_the_log(tmp_path):
    timed_walk(gap_rounds=500).to_csv(tmp_path / "log.csv", index=False)
    results = run({"heartbeat": 30}, str(tmp_path / "log.csv"))
    assert max(results.to_dict()["results"][0]["worst_miss_by_target"].values()) <= 0.2
    results.recommended.save(tmp_path / "plan.json")
    outcome = applied(tmp_path / "plan.json", tmp_path / "log.csv")
    assert max(outcome["worst_miss_by_target"].values()) <= 0.2


def test_apply_counts_the_frames_of_received_values_and_not_the_values(tmp_path):
    log = timed_walk()
    plan = run({}, log).recommended
    plan.save(tmp_path / "plan.json")
    rows = Series(log[["a", "b", "c"]].to_numpy(), np.zeros(2400), np.zeros(2400, dtype=int))
    replay = Replay(rows, None, Streams(), wiring_of(plan))
    sent = replay.send(plan.rules)
    arrived = replay.carry(sent)
    log[["a", "b", "c"]] = np.where(arrived.frames, arrived.values, np.nan).T
    log.dropna(thresh=2).to_csv(tmp_path / "received.csv", index=False)
    outcome = applied(tmp_path / "plan.json", tmp_path / "received.csv", "--received")
    assert outcome["frames_per_round"] == pytest.approx(sent.sends.sum() / 2400, rel=0.05)
    assert outcome["holds"]


def test_a_lost_frame_costs_only_its_own_rounds():
    x, wiring = walk(300, "a").to_numpy().T, Wiring(quantiser=Quantiser(16, 0, 40), packed=True)
    rules = [Batched(threshold=0.05, delay=20)]
    messages = Ends(rules, [wiring]).send(0, x.copy())
    frames = 1 * ~np.isnan(messages.values)
    whole = Ends(rules, [wiring]).receive(messages, Received(messages.values, frames))
    before, lost = np.flatnonzero(frames)[3:5]
    frames[0, lost] = 0
    rest = Ends(rules, [wiring]).receive(messages, Received(messages.values, frames))
    differ = np.flatnonzero(whole.frames != rest.frames) - 20
    assert before < differ.min() < differ.max() <= lost
    assert np.array_equal(whole.values[rest.frames > 0], rest.values[rest.frames > 0])


def test_a_rare_loss_does_not_put_an_allowed_miss_out_of_reach():
    """One lost frame spoils a tenth of a block, but in the long run only its share of rounds."""

    def row(loss):
        scenario = {
            "data": {"file": walk(4000, "abcdef"), "targets": "all"},
            "sensors": {"noise_variance": 0},
            "link": {"loss": loss},
            "budget": {"within": 0.2, "delay_s": 24 * 600},
            "run": {"period_s": 600, "rounds": 100_000, "policies": ["batched"]},
            "sweep": {"run.seed": [0]},
        }
        return sn.run(scenario, jobs=1).to_dict()["results"][0]

    rare = row(0.005)
    assert rare["delivery_ratio"] < 1
    assert min(rare["share_within_by_target"].values()) >= 0.99
    with pytest.raises(Infeasible, match="cannot keep"):
        row(0.03)


def test_tuning_finds_a_cheaper_frame_for_each_node():
    log = walk(2000, "ab") * [1, 0.05]
    problem = sn.load_problem(
        {"data": {"file": log, "targets": "all"}, "sensors": {"noise_variance": 0}}
    )
    rows = Series(log.to_numpy(), log.to_numpy(), np.zeros(2000, dtype=int), noisy=True)
    replay, rules = Replay(rows, problem.network, Streams()), [Batched(threshold=0.1, delay=50)] * 2
    tuned = Batched.tuned(replay, rules)
    assert tuned[0].frame_bytes > tuned[1].frame_bytes
    before, after = (problem.costs.node_energy_mj(replay.send(r).traffic) for r in (rules, tuned))
    assert (after < before).all()
    held, sends, size_bytes = replay.alone(0, tuned[0])
    assert np.abs(held - log["a"]).max() <= 0.1
    assert (size_bytes, sends.sum() < 2000 / 30) == (tuned[0].frame_bytes, True)


@pytest.mark.parametrize(
    ("plan", "tables", "words"),
    [
        ({}, {"link": {"noise_variance": 0.1}}, "adds noise or flips bits"),
        ({"delay": 1300}, {}, "Raise run.rounds"),
        ({"delay": [24, 24, 6]}, {}, "delays of 6 and 24"),
        ({"delay": 0}, {}, "delay is 0"),
    ],
)
def test_what_cannot_work_is_refused_by_name(plan, tables, words):
    with pytest.raises(sn.InputError, match=words):
        run(plan, **tables)


@pytest.mark.parametrize(
    ("plan", "tables"),
    [
        ({"heartbeat": 40, "every": [1, 3, 1], "grid": [1, 2, 1.5], "head_start": 7}, LORA),
        ({"frame_bytes": 9, "threshold": [0.02, 0.3, 0], "head_start": [20, 20, 30]}, {}),
        ({"delay": 2}, {"radio": LORA["radio"] | {"spreading_factor": 12}, "period_s": 25}),
        ({"heartbeat": 5}, {"sensors": {"names": list("abcdefghijklm")}, **LORA}),
    ],
    ids=["lorawan", "small padded frames", "held by the duty cycle", "many nodes"],
)
def test_the_c_and_the_decoder_give_the_simulators_answers(plan, tables, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = tables.get("sensors", {}).get("names", "abc")
    run(plan, log=walk(400, names), **tables).recommended.save("plan.json")
    plan = sn.load_plan("plan.json")
    x = walk(600, names, seed=1).to_numpy(copy=True)
    x[100:103], x[200:210], x[300], x[400:460] = 1e6, -1e6, np.inf, 21
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan

    _, _, frames = on_nodes(plan, x)
    ends = Ends(plan.rules, wiring_of(plan))
    messages = ends.send(0, x.T.copy())
    ours = [
        (now, node, data) for node in ends.exchanges for now, data in pack(node, messages).items()
    ]
    assert (ends.held_rounds() > 0) == ("period_s" in tables)
    skipped = 2 + (len(ends.exchanges) > 10)
    ours.sort(key=lambda frame: frame[::2])
    frames.sort(key=lambda frame: (frame[0], frame[skipped:]))
    assert [(frame[0], bytes(frame[skipped:])) for frame in frames] == [(a, c) for a, _, c in ours]
    said = [each["data"] for each in decoded(plan, frames)]
    assert sorted(said, key=sorted) == sorted(
        (unpack(node, data) for _, node, data in ours), key=sorted
    )

    fuser, arrived = plan.fuser(), [{} for _ in x]
    for (now, *_), data in zip(frames, said, strict=True):
        arrived[now] |= data
    live = [list(fuser.update(each).values()) for each in arrived][ends.delay :]
    replay = Replay(Series(x, x, np.zeros(len(x), dtype=int)), None, Streams(), wiring_of(plan))
    answers = replay.fuse(replay.carry(replay.send(plan.rules)), plan.estimator).answers
    np.testing.assert_allclose(live, answers.T[: len(live)], atol=1e-6)
    assert "malloc" not in Path("plan.h").read_text()
    if heartbeat := plan.rules[0].heartbeat:
        rounds = [now for now, data in enumerate(arrived) if "c" in data]
        assert np.diff(rounds).max() <= heartbeat + 4  # A missing reading puts it off.


def test_a_short_frame_needs_no_room_for_a_full_one_in_the_daily_allowance():
    """With its retries, one full frame would take more than the whole allowance."""
    network = {"airtime_s_per_day": 1.5, "acks": True}
    radio = {"preset": "sx1276", "spreading_factor": 7}
    plan = {"threshold": 0.5, "delay": 72}
    [row] = run(plan, network=network, radio=radio).to_dict()["results"]
    assert max(row["worst_miss_by_target"].values()) <= 0.5
    assert not row["held_back_rounds"]
    # 241 bytes and their overhead at SF7, by Semtech's formula.
    assert row["nodes"]["mast"]["airtime_ms"] == pytest.approx(399.6, abs=0.1)


def test_the_jump_from_one_pass_to_the_next_is_no_miss():
    log = walk(2400) + np.linspace(0, 100, 2400)[:, None]
    run_keys = {"period_s": 600, "rounds": 30_000, "policies": ["p"]}
    [row] = run({}, log, link={"loss": 0.1}, run=run_keys).to_dict()["results"]
    # The test rows climb by 25, and by 1 in the time of a frame.
    assert 1 < max(row["worst_miss_by_target"].values()) < 10


@pytest.mark.parametrize("plan", [{"rule": "batched", "delay": 12}, {"replicas": 1}])
def test_a_csma_relay_is_charged_for_its_wait_in_a_silent_round(plan):
    positions = {"fusion": [0, 0], "a": [50, 0], "b": [100, 0], "c": [150, 0]}
    scenario = {
        "data": {"file": walk(3000), "targets": "all", "test_fraction": 0},
        "sensors": {"noise_variance": 0},
        "link": {"kind": "packet"},
        "network": {"mac": "csma", "positions": positions},
        "radio": {"sleep_ma": 0},
        "nodes": {"battery_mah": 1},
        "run": {"rounds": 3000, "policies": ["p"]},
        "plans": {"p": plan | {"threshold": 0.2}},
    }
    [row] = sn.run(scenario, jobs=1).to_dict()["results"]
    assert row["nodes"]["c"]["next_hop"] == "b"
    assert row["predicted_energy_mj"] == pytest.approx(row["energy_mj"], rel=0.03)
    assert row["predicted_lifetime_days"] == pytest.approx(row["lifetime_days"], rel=0.03)


def test_a_fuser_that_starts_after_its_nodes_keeps_their_first_frame():
    fuser = run({}).recommended.fuser()
    fuser.update({"c": [{"age": 24, "value": 30.0}]})
    assert [fuser.update({})["c"] for _ in range(30)][-1] == pytest.approx(30)


def test_apply_names_a_dead_sensor_whose_node_still_sends(tmp_path):
    run({"heartbeat": 30}).recommended.save(tmp_path / "plan.json")
    log = walk(600)
    log.to_csv(tmp_path / "whole.csv", index=False)
    log.loc[200:, "b"] = np.nan
    log.to_csv(tmp_path / "dead.csv", index=False)
    assert applied(tmp_path / "plan.json", tmp_path / "whole.csv")["overdue"] == []
    assert applied(tmp_path / "plan.json", tmp_path / "dead.csv")["overdue"] == ["b"]


def by_policy(budget, **tables):
    scenario = {
        "data": {"file": walk(2400), "targets": "all"},
        "sensors": {"noise_variance": 0, "node": {"a": "mast", "b": "mast"}},
        "radio": LORA["radio"] | {"spreading_factor": 12},
        "budget": budget,
        "run": {"period_s": 600, "rounds": 600, "policies": ["batched"]},
        "sweep": {"run.seed": [0]},
    }
    return sn.run(scenario | tables, jobs=1).to_dict()["results"]


def test_a_new_plan_loses_nothing_that_a_healthy_node_had_noted():
    faults = [{"kind": "dead", "node": "c", "start_s": 600 * 200}]
    [row] = by_policy({"within": 0.3, "delay_s": 86_400}, faults=faults, fusion={"replan": True})
    assert row["replans"] == 1
    assert max(row["worst_miss_by_target"][name] for name in "ab") <= 0.3


def test_allocate_takes_a_delay_in_seconds():
    data = {"file": walk(600), "targets": "all"}
    tables = {"data": data, "sensors": {"noise_variance": 0}, "run": {"period_s": 600}}
    problem = sn.load_problem(tables)
    assert sn.allocate(problem, policy="batched", frames=0.2, delay_s=7200).delay == 12
    for wrong, words in (60, "shorter than one period"), (-1, "delay_s"), ("soon", "delay_s"):
        with pytest.raises(sn.InputError, match=words):
            sn.allocate(problem, policy="batched", frames=0.2, delay_s=wrong)


def test_more_frames_than_the_air_time_allows_make_no_worse_plan():
    budget = {"frames": [0.06, 0.5], "delay_s": 7200}
    few, many = by_policy(budget, network={"airtime_s_per_day": 10})
    assert many["predicted_mse"] <= 1.1 * few["predicted_mse"]


@pytest.mark.parametrize("plan", [{}, {"rule": None, "delay": None, "replicas": 1}])
def test_the_c_moves_an_angle_as_the_log_was_moved(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log = walk(400).assign(c=lambda log: 30 * (log["c"] - log["c"].mean()) % 360)
    data = {"file": log, "targets": "all", "angles": ["c"]}
    keys = {"rule": "batched", "threshold": 0.2, "delay": 24} | plan
    plans = {"p": {key: value for key, value in keys.items() if value}}
    _, sent, _ = on_nodes(run({}, data=data, plans=plans).recommended, np.array([[350.0] * 3]))
    assert sent.tolist() == [[350, 350, -10]]


def test_a_busy_node_keeps_to_the_duty_cycle():
    radio = LORA["radio"] | {"spreading_factor": 12}
    row = run({"delay": 2, "threshold": 0.02}, period_s=20, radio=radio).to_dict()["results"][0]
    assert 32 < row["nodes"]["mast"]["busiest_hour_s"] <= 36
