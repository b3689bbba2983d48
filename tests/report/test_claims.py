"""Every figure in a sentence is what the stored results say, for every shipped scenario."""

import functools
import json
import re
from pathlib import Path

import pytest

from sensimnet.report import topics
from sensimnet.report.comparison import Comparison
from sensimnet.report.files import report_page
from sensimnet.report.topics import sections
from sensimnet.scenario.loading import load
from sensimnet.scenario.source import shipped
from sensimnet.study.results import read_results
from sensimnet.study.studies import learn_study, plan_study, run_study
from sensimnet.study.workers import Workers
from tests.report.builders import deployment, printed
from tests.report.claims import CLAIMS, faults, figures_in

TWO = ["uniform-refit", "joint"]
SMALLER = {
    "cold-store": {"run.policies": "batched", "run.baseline": "batched", "sensors.noise_std": 0},
    "crowded-star": {"run.rounds": 10, "run.policies": "uniform", "budget.replicas": 20},
    "farm": {"run.policies": "periodic", "budget.lifetime_days": 1825},
    "field": {"budget.energy_mj": [8, 12]},
    "figure-2": {"budget.replicas": [8, 12]},
    "figure-3": {"budget.replicas": [8, 12]},
    "greenhouse": {"run.policies": ["periodic", "on-change"], "budget.frames": 0.3},
    "intel-lab": {"run.policies": TWO, "budget.replicas": 60},
    "layout-study": {"run.policies": TWO, "run.repeats": 2, "budget.energy_mj": 5},
    "noisy-bits": {"budget.replicas": [8, 12]},
    "power-plant": {"budget.replicas": [4, 8], "run.engine": "batch"},
}


@functools.cache
def studied(name):
    if name == "learning":
        small = {"learning.repeats": 2, "learning.readings": 1000}
        return learn_study(load(name, small), Workers(1))
    small = {"run.rounds": 200} | SMALLER.get(name, {})
    if name == "until-it-dies":
        small = {"run.period_s": 3600, "nodes.battery_mah": 15.6, "run.policies": TWO}
    return run_study(load(name, small), Workers(1))


def page_and_json(results):
    study = Comparison(results)
    return report_page(study, sections(study), {}), json.loads(results.to_json())


def check(results, at_least):
    found, passed = faults(*page_and_json(results))
    assert found == []
    assert passed >= at_least


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_scenarios_sentences_are_true(name, request, monkeypatch):
    if name == "intel-lab":
        monkeypatch.chdir(request.getfixturevalue("real_data")("intel-lab"))
    check(studied(name), at_least=12 if name == "learning" else 30)
    said = " ".join(printed(studied(name), verbose=True).split())
    assert said.count("proved") == said.count("proved best on the training rows")


@pytest.mark.parametrize(
    "budget", [{"budget.match": "as-logged"}, {"data.targets": "all", "budget.within": 0.5}]
)
def test_so_are_those_of_a_log_under_an_aim(budget):
    data = {"file": Path(__file__).parents[1] / "stored/log.csv", "noise_included": True}
    data |= {} if "data.targets" in budget else {"target": "y"}
    scenario = {"data": data, "plans": {"as-logged": {"replicas": 1}}, "sensors": {"unit": "°C"}}
    small = {"run.policies": "on-change", "run.rounds": 200, "sensors.noise_variance": 0.01}
    check(run_study(load(scenario, small | budget), Workers(1)), at_least=30)


def test_so_are_those_of_a_controller_with_a_named_cell():
    changes = {"run.policies": ["joint", "battery-aware"], "budget.replicas": 8, "run.rounds": 100}
    changes |= {"nodes.battery": "cr2032", "run.engine": "batch"}
    check(run_study(load("power-plant", changes), Workers(1)), at_least=30)


def test_so_are_those_of_a_plan_of_a_field_and_of_stored_files():
    target = {"budget.target_mse": 30, "plans.today": [4, 4, 4, 4], "run.baseline": "today"}
    check(plan_study(load("power-plant", target), Workers(1)), at_least=20)
    check(deployment(list("ABCD")), at_least=30)
    for kind in ("run", "plan", "learn"):
        check(read_results(Path(__file__).parents[1] / f"promises/format-1/{kind}.json"), 8)


@pytest.mark.parametrize("field", ["mse", "live_energy_mj", "lifetime_days", "mean_only_mse"])
def test_the_check_notices_a_figure_that_is_a_few_percent_out(field):
    page, stored = page_and_json(studied("power-plant"))
    for row in [stored["recommended"], *stored["results"]]:
        row[field] *= 1.03
    assert faults(page, stored)[0]


def test_the_check_notices_a_figure_that_no_template_accounts_for():
    page, stored = page_and_json(studied("power-plant"))
    assert faults(page.replace("</h1>", "</h1><p>It saves 12%.</p>"), stored)[0] == [
        "It saves 12%."
    ]
    assert faults(page.replace("Averaging more", "Averaging 3 more"), stored)[0]


def test_every_template_that_can_write_a_figure_has_its_claims():
    writes = r"\|(number|plain|percent|duration|counted)\b|\.where\b|\b(miss|bare|life|sends)\("
    names = {
        f"{path.stem}.{name}"
        for path in Path(topics.__file__).parent.glob("*.jinja")
        for name, text in re.findall(
            r"^{% block (\w+) %}(.*?){% endblock", path.read_text("utf-8"), re.S | re.M
        )
        if re.search(writes, text)
    }
    assert names - set(CLAIMS) == {"standing.figures"}  # Which is only a part of two others.


def test_figures_are_read_with_their_units_and_their_rounding():
    found = [ends for _, *ends in figures_in("T3 “4” is −1,200.5, 52% and 2.0 years, 95% interval")]
    assert found == [
        pytest.approx(ends, rel=1e-4)
        for ends in ([-1200.55, -1200.45], [0.515, 0.525], [711.75, 748.25])
    ]
