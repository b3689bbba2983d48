"""From a scenario to the page."""

from pathlib import PureWindowsPath

from sensimnet.core.text import printable
from sensimnet.lessons.lesson.answers import answers
from sensimnet.lessons.lesson.case import Case, case_of
from sensimnet.lessons.lesson.caveats import departures, simplifications
from sensimnet.lessons.lesson.greedy import greedy_frames
from sensimnet.lessons.lesson.labels import short
from sensimnet.lessons.lesson.rounds import rounds
from sensimnet.lessons.lesson.sleep import sleep
from sensimnet.lessons.lesson.sliders import playground
from sensimnet.lessons.lesson.threshold import threshold
from sensimnet.lessons.lesson.training import training
from sensimnet.lessons.pages import render
from sensimnet.report.style import look_of
from sensimnet.scenario.loading import Loaded, load
from sensimnet.study.experiment import prepare
from sensimnet.study.results import DataRecord

# From Paul Tol's colour-blind-safe sets, and apart from the policies' colours.
_SENSOR_COLOURS = ("#ee7733", "#332288", "#aa4499", "#44aa99", "#999933", "#882255")
_DEFAULT_NAMES = {"sensors.names": ["Sensor A", "Sensor B"], "title": "Informed replication"}


def lesson_page(loaded: Loaded | None) -> str:
    """Return the lesson on a scenario's numbers, or with `None` on the paper's introduction."""
    loaded = loaded or load("introduction", _DEFAULT_NAMES)
    experiment = prepare(loaded)[0]
    network = experiment.deployment(repeat=0)
    case = case_of(experiment, experiment.problem(network))
    return render(
        "lesson/page.html.jinja",
        title=printable(loaded.scenario.title or loaded.name),
        target=printable(experiment.data.target),
        rows=_rows(experiment.data),
        case=case,
        sensors=_sensors(case),
        intercept=_intercept(case),
        answers=answers(case),
        departures=departures(case, experiment),
        simplifications=simplifications(case, experiment, network),
        look_of=look_of,
        steps={
            "playground": playground(case),
            "rounds": rounds(case, experiment),
            "greedy": greedy_frames(case),
            "training": training(case),
            "sleep": sleep(case),
            "threshold": threshold(case, experiment),
        },
    )


def _sensors(case: Case) -> list[dict[str, object]]:
    return [
        {
            "index": j,
            "name": name,
            "colour": _SENSOR_COLOURS[j],
            "weight": short(case.model.coefficients[j]),
            "noise": short(case.problem.noise_variance[j]),
            "signal": short(case.problem.covariance[j, j]),
        }
        for j, name in enumerate(case.names)
    ]


def _intercept(case: Case) -> str | None:
    return short(case.model.intercept) if case.tidy(case.model.intercept**2) else None


def _rows(data: DataRecord) -> str:
    if data.source == "synthetic":
        return "The true values are drawn from a Gaussian model: they are not measurements."
    file = printable(PureWindowsPath(data.source).name)  # It splits at either kind of slash.
    if data.drawn:
        return f"The true values are drawn from a Gaussian fitted to {file}."
    return f"The true values are rows of {file}. The noise is simulated."
