"""Small scenarios, run through the same path as a user's."""

import numpy as np

from sensimnet.core.ends import Ends
from sensimnet.rules.kinds import sending_rule
from sensimnet.scenario.loading import load
from sensimnet.simulation.engine import make_schedule
from sensimnet.study.experiment import prepare
from sensimnet.study.studies import plan_study, run_study
from sensimnet.study.workers import Workers

DRAWN = {"data.synthetic.coefficients": [2, -1], "data.synthetic.covariance": 1}
SMALL = {"sensors.noise_variance": 1, "run.policies": ["uniform"], "run.rounds": 100}


def loaded(changes=None):
    """Two sensors, x1 and x2, with weights 2 and -1 and four replicas, unless changed."""
    changes = changes or {}
    rows = {} if "data.file" in changes else DRAWN
    budget = {} if any(key.startswith("budget") for key in changes) else {"budget.replicas": 4}
    return load("introduction", SMALL | rows | budget | changes)


def experiment(changes=None):
    return prepare(loaded(changes))[0]


def deployment(changes=None):
    return experiment(changes).deployment(0)


def planned(changes=None):
    return plan_study(loaded(changes), Workers(jobs=1))


def ran(changes=None):
    return run_study(loaded(changes), Workers(jobs=1))


def without_advice(changes=None):
    """Make the study a sweep, if only of its one seed, so that no plan is sought to recommend."""
    changes = changes or {}
    if any(key.startswith("sweep") for key in changes):
        return changes
    return changes | {"sweep": {"run.seed": [changes.get("run.seed", 0)]}}


def planned_rows(changes=None):
    return planned(without_advice(changes)).results


def simulated_rows(changes=None):
    return ran(without_advice(changes)).results


def write_table(path, rows=200, seed=0, **columns):
    """Write a CSV file of y = 2a - b + a residual, or of the given columns."""
    if not columns:
        a, b, residual = np.random.default_rng(seed).standard_normal((3, rows))
        columns = {"a": a, "b": b, "y": 2 * a - b + 0.5 * residual}
    lines = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    path.write_text("\n".join([",".join(columns), *lines]) + "\n")
    return {"data.file": str(path), "data.target": "y"}


def slots(network, replicas):
    """Return each node's first TDMA slot, under a plan that sends these replicas."""
    ends = Ends(list(map(sending_rule, replicas)), network.wiring)
    return network.mac.node_fields(network, make_schedule(network, ends).wanted)["slot"]
