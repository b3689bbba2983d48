"""The report says which limit on air time binds."""

import numpy as np
import pandas as pd
import pytest

from sensimnet.scenario.loading import load
from sensimnet.study.studies import run_study
from sensimnet.study.workers import Workers
from tests.builders import planned
from tests.report.builders import printed
from tests.report.test_claims import check

LORA = {"radio.preset": "sx1276", "run.period_s": 60, "run.policies": "optimal"}
US915 = {"radio.region": "us915", "radio.spreading_factor": 10}
SELDOM = {"budget": {}, "plans.mine": {"replicas": 1, "every": 2}}
SELDOM |= {"data.synthetic.persistence": 0.9, "sensors.noise_variance": 1e-3}  # So that it tells y.


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "does not bind: the busiest node, “x1”, uses 7.7% of the duty cycle of 1%"),
        ({"run.period_s": 4.7}, "binds: the busiest node, “x1”, uses 99% of the duty cycle of 1%"),
        (SELDOM | {"network.airtime_s_per_day": 34}, "uses 98% of the daily allowance of 34 s"),
        (
            {"radio.spreading_factor": [7, 12]},
            "from “x2” in every round. That needs a period of 115.5",
        ),
        (US915, "takes 330 ms, and the dwell time is 400 ms"),
    ],
)
def test_the_limit_is_named_with_true_figures(keys, said):
    results = planned(LORA | keys)
    assert said in " ".join(printed(results, verbose=True).split())
    check(results, at_least=10)


def test_air_time_binds_where_it_held_a_node_back():
    log = pd.DataFrame({"a": np.repeat([0.0, 0.0, 0.0, 1.0], 300)})
    log.iloc[1000:1060, 0] = np.arange(60) % 2  # One busy hour.
    scenario = {
        "data": {"file": log, "targets": "all"},
        "sensors": {"noise_variance": 0, "range_low": -1, "range_high": 2},
        "radio": {"preset": "sx1276", "spreading_factor": 12},
        "run": {"period_s": 60, "rounds": 300, "policies": ["p"]},
        "plans": {"p": {"replicas": 1, "threshold": 0.5}},
    }
    said = " ".join(printed(run_study(load(scenario), Workers(jobs=1)), verbose=True).split())
    assert "kept a node from sending" in said
    assert "Air time binds" in said


def test_less_polling_is_not_advised_where_nothing_polls():
    results = planned(LORA | {"radio.sleep_ma": 10})
    assert "radio.sleep_ma would." in " ".join(printed(results, verbose=True).split())
