"""The lesson that `sensimnet demo` writes: one offline page for a class of 20 minutes."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np

from sensimnet.core.aliases import Fields
from sensimnet.core.moments import Moments
from sensimnet.core.text import printable
from sensimnet.lessons import lesson_steps
from sensimnet.lessons.lesson_case import Case, case_of
from sensimnet.lessons.lesson_labels import SAME, against, short
from sensimnet.lessons.pages import render
from sensimnet.report.style import look_of
from sensimnet.report.words import counted, joined, number, percent, quoted, setting_words
from sensimnet.scenario.loading import Loaded, SweepPoint, blaming, load
from sensimnet.study.experiment import Experiment, prepare

# From Paul Tol's colour-blind-safe sets, and apart from the policies' colours.
_SENSOR_COLOURS = ("#ee7733", "#332288", "#aa4499", "#44aa99", "#999933", "#882255")
_DEFAULT_LESSON = {
    "title": "Informed replication",
    "sensors.names": ["Sensor A", "Sensor B"],
    "budget.replicas": 6,
}
# The lesson predicts the target's own value, and a log's own rows are its true values.
_PLAIN_DATA = {"alarm_above": None, "alarm_below": None, "noise_included": False}

# Each sentence goes on the last screen if the scenario sets one of the keys before it.
_LEFT_OUT = {
    "data.alarm_above data.alarm_below": "The scenario's alarm is left out. The lesson predicts "
    "the value itself, and its errors are in that value's unit, squared.",
    "model.kind model.estimator": "The scenario's model is replaced by a weighted sum.",
    "data.noise_included": "The file's rows already hold the sensors' noise. The lesson takes "
    "them as the truth all the same.",
    "data.gaps": "Rows in which one of the lesson's sensors has no reading are left out.",
    "data.synthetic.persistence": "The scenario's values change slowly. Until step 7, each round "
    "is drawn afresh.",
    "link network radio": "The scenario's radio network is left out: no frame is lost, relayed or "
    "rounded. Any error that a link adds to one reading counts as the sensor's own noise.",
    "nodes sensors.node sensors.reading_mj": "The scenario's nodes, their batteries and the cost "
    "of taking a reading are left out.",
    "sensors.offset_variance": "The scenario's sensors have offsets, which averaging cannot "
    "remove. Here none has.",
    "sensors.noise_shape": "All noise is Gaussian here, whatever its shape in the scenario.",
    "sensors.min_replicas sensors.max_replicas": "The scenario limits the replicas of some "
    "sensors. The lesson ignores those limits.",
    "fusion sensors.averaging": "The fusion centre takes the plain average of each sensor's "
    "replicas, whatever else it does in the scenario.",
    "plans": "The scenario's own plans are left out.",
    "faults": "The scenario's faults do not happen here.",
    "sweep": "Of the scenario's sweep, the lesson takes the first point.",
}


def lesson_page(loaded: Loaded | None) -> str:
    """Return the lesson on a scenario's numbers, or with `None` on the paper's introduction."""
    loaded = loaded or load("introduction", _DEFAULT_LESSON)
    point = loaded.points[0]
    data = point.scenario.data.model_copy(update=_PLAIN_DATA)
    plain_point = replace(point, scenario=point.scenario.model_copy(update={"data": data}))
    [experiment] = prepare(replace(loaded, points=(plain_point,)))
    with blaming(loaded.origin):
        case = case_of(experiment)
    return render(
        "lesson/page.html.jinja",
        title=printable(loaded.scenario.title or loaded.name),
        target=printable(case.moments.target_names[0]),
        case=case,
        sensors=_sensors(case),
        intercept=case.without_rounding(case.model.intercept**2) and short(case.model.intercept),
        rows=_source_of_rows(experiment),
        departures=list(_departures(case, experiment.world.moments)),
        left_out=list(_left_out(case, point)),
        answers={
            "neediest": _neediest_answer(case),
            "catching_up": _catching_up_answer(case),
            "thresholds": _thresholds_answer(case),
            "summary": _summary(case),
        },
        steps={
            "playground": lesson_steps.playground_step(case),
            "rounds": lesson_steps.rounds_step(case),
            "greedy": lesson_steps.greedy_step(case),
            "training": lesson_steps.training_step(case),
            "sleep": lesson_steps.sleep_step(case),
            "threshold": lesson_steps.threshold_step(case),
        },
        look_of=look_of,
    )


def _sensors(case: Case) -> list[dict[str, object]]:
    return [
        {
            "index": j,
            "name": name,
            "colour": _SENSOR_COLOURS[j],
            "weight": short(case.model.coefficients[j]),
            "noise": short(case.noise_variance[j]),
            "signal": short(case.signal_variance[j]),
        }
        for j, name in enumerate(case.names)
    ]


def _source_of_rows(experiment: Experiment) -> str:
    data = experiment.data
    if data.drawn:
        return "The true values are drawn from a Gaussian model: they are not measurements."
    file = printable(PureWindowsPath(data.source).name)  # It splits at either kind of slash.
    held_out = ", less those held out for testing" if data.test_rows else ""
    return f"The true values are rows of {file}{held_out}. The noise is simulated."


def _departures(case: Case, whole: Moments) -> Iterator[str]:
    """Say where the target or the sensors are not the scenario's own. The first screen shows it."""
    target = case.moments.target_names[0]
    candidates = len(whole.names)
    if len(whole.target_names) > 1:
        candidates -= target in whole.names
        yield (
            f"The scenario has {len(whole.target_names):,} targets. The lesson predicts only "
            f"{quoted(printable(target))}{', from other sensors' if target in whole.names else ''}."
        )
    if case.count < candidates:
        yield (
            f"The scenario has {len(whole.names):,} sensors, too many to hand replicas to. The "
            f"lesson keeps {case.count}, each chosen as the one that helps the others most, and "
            "fits weights for those alone."
        )


def _left_out(case: Case, point: SweepPoint) -> Iterator[str]:
    """Say what else the scenario has that the lesson does not."""
    settings = point.scenario.model_dump(exclude_defaults=True, exclude_unset=True)
    settings["sweep"] = point.sweep
    budgets = settings.get("budget", {})
    listing = joined(f"{kind} = {setting_words(value)}" for kind, value in budgets.items())
    listing = re.sub(r"\.0\b", "", listing)
    replicas = counted(case.replicas, "replica")
    if not budgets:
        yield f"The scenario has no budget, so the lesson hands out {replicas}."
    elif listing not in (f"replicas = {case.replicas}", f"replicas = [{case.replicas}]"):
        yield f"The lesson has one budget, {replicas}, in place of the scenario's {listing}."
    for keys, sentence in _LEFT_OUT.items():
        if any(_is_set(settings, key) for key in keys.split()):
            yield sentence


def _is_set(settings: Fields, dotted_key: str) -> bool:
    for name in dotted_key.split("."):
        settings = settings.get(name, {})
    return settings != {}


def _neediest_answer(case: Case) -> str:
    """Answer step 1: which sensor gains most from a second replica?"""
    errors = case.noise_errors
    top = errors.argmax()
    tied = np.isclose(errors, errors[top], rtol=SAME, atol=0).sum()
    if not errors.any():
        return "None. No noise reaches this prediction, so a second reading tells nothing new."
    if tied == case.count > 1:
        return f"None stands out: weight² × noise variance is {short(errors[top])} for each."
    return (
        f"{quoted(case.names[top])}{', in a tie' if tied > 1 else ''}. A weight multiplies a "
        "sensor's noise along with its signal, and the error squares it: with one replica this "
        f"sensor adds {short(abs(case.model.coefficients[top]))}² × "
        f"{short(case.noise_variance[top])} = {short(errors[top])}."
    )


def _catching_up_answer(case: Case) -> str:
    """Answer step 2: does uniform catch up when the budget is large?

    With e the error that a sensor's noise adds with one replica, N replicas shared in proportion
    to √e leave (Σ √e)² / N, and N replicas shared equally among d sensors leave d Σ e / N.
    """
    errors = case.noise_errors
    if not errors.any():
        return "With the starting numbers it is never behind, since noise adds nothing."
    saved = 1 - np.sqrt(errors).mean() ** 2 / errors.mean()
    if saved < SAME:
        return "With the starting numbers it is never behind: the best shares are equal ones."
    return (
        "Not in proportion. The best shares follow |weight| × √(noise variance) however large "
        "the budget. Both errors fall, but with the starting numbers the best plan settles at "
        f"{percent(saved)} less error from noise than uniform."
    )


def _thresholds_answer(case: Case) -> str:
    """Answer step 7: should every sensor have the same threshold?"""
    sizes = np.abs(case.model.coefficients)
    if np.allclose(sizes, sizes[0], rtol=SAME, atol=0):
        return (
            "Here the weights give no reason to differ. They are all of one size, so a change "
            "that is not sent costs the same, whichever sensor keeps it back."
        )
    return (
        "No. A weight multiplies what the centre has missed, as it does noise. So "
        f"{quoted(case.names[sizes.argmax()])}, with the largest weight, needs a smaller threshold "
        f"than {quoted(case.names[sizes.argmin()])}, with the smallest."
    )


def _summary(case: Case) -> str:
    uniform, best = (case.error(case.plan(policy)) for policy in ("uniform", "optimal"))
    return (
        f"On the same budget, the optimal plan of step 6 has {against(best, uniform)} uniform: "
        f"{number(best)} against {number(uniform)}."
    )
