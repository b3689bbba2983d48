"""What `sensimnet reproduce` writes: the two papers' figures, and a page that judges them."""

import base64
from pathlib import Path

from sensimnet.core.aliases import Names
from sensimnet.core.errors import InputError
from sensimnet.core.text import Progress
from sensimnet.core.version import VERSION
from sensimnet.lessons import learning_paper, replication_paper
from sensimnet.lessons.pages import render
from sensimnet.lessons.paper_figures import FIGURE_NAMES, figures
from sensimnet.report.style import FileFormat, figure_bytes

ROUNDS = 95_680  # Ten whole passes over the plant's rows.
# Where to look for each data set, within the data folder.
PLANT_FILES = ("ccpp/ccpp.csv", "ccpp.csv", "ccpp/Folds5x2_pp.xlsx", "Folds5x2_pp.xlsx")
MNIST_FILES = ("mnist/mnist_3_5.npz", "mnist_3_5.npz")

PAGE = "reproduction.html"
_FORMATS: tuple[FileFormat, ...] = ("png", "svg")
FILE_NAMES = frozenset(
    [PAGE, *(f"{name}.{suffix}" for name in FIGURE_NAMES for suffix in _FORMATS)]
)


def reproduction_files(data_dir: Path | None, progress: Progress) -> dict[str, bytes]:
    """Run both papers' experiments, and return the page and the figures by file name."""
    progress("Simulating the replication paper", 0.0)
    replication = replication_paper.replicate(find_data(data_dir, PLANT_FILES), ROUNDS)
    progress("Running the learning paper's experiments", 0.0)
    learning = learning_paper.experiments(find_data(data_dir, MNIST_FILES))
    drawn = figures(replication, learning)
    files: dict[str, bytes] = {}
    for done, (name, figure) in enumerate(drawn.items(), start=1):
        files |= {f"{name}.{suffix}": figure_bytes(figure, suffix) for suffix in _FORMATS}
        progress("Drawing", done / len(drawn))
    page = render(
        "reproduction.html.jinja",
        version=VERSION,
        rounds=ROUNDS,
        had_folder=data_dir is not None,
        plant_data=replication.plant.data,
        published=replication_paper.published_beside_measured(replication),
        agreement=replication_paper.agreement(replication),
        replication_claims=list(replication_paper.claims(replication)),
        learning=learning,
        expected=learning_paper.EXPECTED,
        learning_claims=list(learning_paper.claims(learning)),
        pictures={name: base64.b64encode(files[f"{name}.svg"]).decode() for name in drawn},
    )
    return files | {PAGE: page.encode()}


def find_data(data_dir: Path | None, names: Names) -> Path | None:
    """Return the first of these files that the data folder has, if there is a folder."""
    if data_dir is None:
        return None
    if not data_dir.is_dir():
        raise InputError(
            f"--data-dir {data_dir} is not a folder. Give the folder that holds ccpp.csv or "
            "mnist_3_5.npz, or leave the option out."
        )
    return next((data_dir / name for name in names if (data_dir / name).exists()), None)
