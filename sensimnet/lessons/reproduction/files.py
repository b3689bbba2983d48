"""Running both papers' experiments, and turning them into files."""

import base64
from collections.abc import Callable
from pathlib import Path

from sensimnet.core.version import VERSION
from sensimnet.lessons.pages import render
from sensimnet.lessons.reproduction import figures as replication_figures
from sensimnet.lessons.reproduction import learning_figures
from sensimnet.lessons.reproduction.claims import claims
from sensimnet.lessons.reproduction.learning_paper import Experiments, experiments
from sensimnet.lessons.reproduction.published import agreement, published_beside_measured
from sensimnet.lessons.reproduction.replication import ROUNDS, replicate
from sensimnet.report.style import FileFormat, figure_bytes
from sensimnet.study.workers import Progress

PAGE = "reproduction.html"
_FORMATS: tuple[FileFormat, ...] = ("png", "svg")
_LEARNING_FIGURES = ("learning-synthetic", "learning-claim", "mnist-ridge", "mnist-lasso")
FILE_NAMES = frozenset(
    f"{name}.{suffix}"
    for name in replication_figures.NAMES + _LEARNING_FIGURES
    for suffix in _FORMATS
) | {PAGE}


def reproduction_files(
    data_dir: Path | None,
    progress: Progress,
    rounds: int = ROUNDS,
    learn: Callable[[Path | None], Experiments] = experiments,
) -> dict[str, bytes]:
    """Return the page and the figures, by file name. `rounds` and `learn` size the run."""
    replication = replicate(data_dir, progress, rounds)
    progress("Running the learning paper's experiments", 0.0)
    learning = learn(data_dir)
    figures = replication_figures.figures(replication) | learning_figures.figures(learning)
    files: dict[str, bytes] = {}
    for done, (name, figure) in enumerate(figures.items()):
        progress("Drawing", done / len(figures))
        files |= {f"{name}.{suffix}": figure_bytes(figure, suffix) for suffix in _FORMATS}
    page = render(
        "reproduction.html.jinja",
        version=VERSION,
        rounds=rounds,
        had_folder=data_dir is not None,
        replication=replication,
        published=published_beside_measured(replication),
        agreement=agreement(replication),
        replication_claims=claims(replication),
        learning=learning,
        pictures={name: base64.b64encode(files[f"{name}.svg"]).decode() for name in figures},
    )
    progress("Drawing", 1.0)
    return files | {PAGE: page.encode()}


def replication_pngs(data_dir: Path | None, rounds: int = ROUNDS) -> dict[str, bytes]:
    """Return the replication paper's figures 2 to 4, by file name."""
    figures = replication_figures.figures(replicate(data_dir, lambda *_: None, rounds))
    return {f"{name}.png": figure_bytes(figure, "png") for name, figure in figures.items()}
