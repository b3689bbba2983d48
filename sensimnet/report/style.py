"""The look that every figure shares: a colour and a marker for each name, and repeatable files.

Colours come from the colour-blind-safe sets of Okabe and Ito and of Paul Tol. A marker goes with
each colour, so that a figure also reads in grey. Matplotlib is imported only where it is used.
"""

import contextlib
import functools
import io
import warnings
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from sensimnet.core.aliases import Fields

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FileFormat = Literal["png", "pdf", "svg"]

INK = "#22272e"
MUTED = "#5f6873"
RULE = "#e3e6ea"
WIDTH_IN = 5.5  # The text width of a one-column paper.
TEXT_PT = 8.5  # The smallest text in any figure.
RECOMMENDED = "recommended"  # The recommendation's name in tables and legends.


class Look(NamedTuple):
    colour: str
    marker: str  # As Matplotlib names it.


_GREY, _BLACK, _ORANGE, _SKY = "#8c8c8c", "#333333", "#e69f00", "#56b4e9"
_GREEN, _BLUE, _VERMILION = "#009e73", "#0060a8", "#d55e00"

BUILT_IN = {
    "uniform": Look(_GREY, "s"),
    "uniform-refit": Look(_BLACK, "D"),
    "lagrange": Look(_ORANGE, "v"),
    "greedy": Look(_SKY, "^"),
    "joint": Look(_GREEN, "p"),
    "joint-trained": Look(_GREEN, "p"),
    "optimal": Look(_BLUE, "o"),
    "periodic": Look(_GREY, "P"),
    "staggered": Look(_ORANGE, ">"),
    "on-change-uniform": Look(_SKY, "<"),
    "on-change": Look(_GREEN, "h"),
    "batched": Look("#332288", "8"),
    "battery-aware": Look(_SKY, "d"),
    RECOMMENDED: Look("#c1121f", "*"),
    # A 1-norm learner has the colour of its 2-norm twin.
    "full": Look(_GREY, "s"),
    "full-lasso": Look(_GREY, "P"),
    "erm": Look(_BLACK, "D"),
    "erm-lasso": Look(_BLACK, "X"),
    "aerr": Look(_ORANGE, "v"),
    "aelr": Look(_ORANGE, "<"),
    "ddaerr": Look(_SKY, "^"),
    "ddaelr": Look(_SKY, ">"),
    "two-phase-ddaerr": Look(_VERMILION, "h"),
    "two-phase-ddaelr": Look(_VERMILION, "d"),
    "balanced-ddaerr": Look(_GREEN, "p"),
    "balanced-ddaelr": Look(_GREEN, "*"),
    "pairwise": Look(_BLUE, "o"),
}
# For users' own names. The two counts share no factor, so neighbours differ in both respects.
_OWN_COLOURS, _OWN_MARKERS = [_VERMILION, "#cc79a7", "#882255", "#999933"], "PX<>hd*"
_OWN_LOOKS = list(map(Look, _OWN_COLOURS * len(_OWN_MARKERS), _OWN_MARKERS * len(_OWN_COLOURS)))

# For the scripts that Matplotlib's own font lacks, where the machine has one of these.
_FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS")
_NO_DATE: dict[FileFormat, dict[str, None]] = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None},
    "svg": {"Date": None, "Creator": None, "Format": None, "Type": None},
}


def look_of(name: str, taken: Collection[Look] = ()) -> Look:
    """Return the colour and marker of a policy or learner, the same in every run.

    A user's own name gives way only where it would look like one that is `taken`.

    >>> look_of("optimal")
    Look(colour='#0060a8', marker='o')
    """
    start = zlib.crc32(name.encode(errors="replace")) % len(_OWN_LOOKS)
    return BUILT_IN.get(name) or min(
        _OWN_LOOKS[start:] + _OWN_LOOKS[:start],
        key=lambda look: (look in taken, sum(len({*look} & {*other}) for other in taken)),
    )


def looks_of(names: Iterable[str]) -> dict[str, Look]:
    """Return the looks of names that are shown together."""
    looks = {name: look_of(name) for name in names}
    taken: list[Look] = []
    for name in sorted(looks.keys() - BUILT_IN.keys()):
        looks[name] = look_of(name, taken)
        taken.append(looks[name])
    return looks


@contextlib.contextmanager
def figure_style() -> Iterator[None]:
    """Give the figures built inside one look, whatever the user's own Matplotlib settings.

    Text is never read as mathematics, so `$` in a name is safe. Matplotlib's logarithmic axes
    label themselves in mathematics: give such an axis a plain formatter.
    """
    import matplotlib.style

    with matplotlib.style.context(["default", _settings()]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


def figure_bytes(figure: "Figure", file_format: FileFormat) -> bytes:
    """Return a figure as a file that holds no date, so that it is the same each time.

    The first call fixes the figure's layout, which takes longer than drawing it. A PDF's letters
    are outlines, since embedding a font takes longer than all the rest. They stay so, and so a PDF
    must be a figure's last file.
    """
    import matplotlib.text
    from matplotlib.patheffects import Normal

    file = io.BytesIO()
    with figure_style(), matplotlib.rc_context({"figure.constrained_layout.use": False}):
        if (layout := figure.get_layout_engine()) is not None:
            layout.execute(figure)
            figure.set_layout_engine(None)
        for text in figure.findobj(matplotlib.text.Text) if file_format == "pdf" else ():
            text.set_path_effects([Normal()])
        options: Fields = {"pil_kwargs": {"compress_level": 1}} if file_format == "png" else {}
        figure.savefig(file, format=file_format, metadata=_NO_DATE[file_format], **options)
    return file.getvalue()


@functools.cache
def _settings() -> Fields:
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    fallbacks = [name for name in _FALLBACK_FONTS if name in installed]
    return {
        "text.parse_math": False,
        "text.color": INK,
        "font.family": ["sans-serif", *fallbacks[:1]],
        "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],  # An SVG's reader takes the first.
        "font.size": 9,
        "figure.figsize": (WIDTH_IN, 3.6),
        "figure.constrained_layout.use": True,
        "axes.edgecolor": "#aab1b9",
        "axes.labelcolor": INK,
        "axes.titlesize": 9,
        "axes.titleweight": "bold",
        "axes.titlelocation": "left",
        "axes.titley": 1.0,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": RULE,
        "grid.linewidth": 0.6,
        "xtick.color": "#aab1b9",
        "ytick.color": "#aab1b9",
        "xtick.labelcolor": INK,
        "ytick.labelcolor": INK,
        "xtick.labelsize": TEXT_PT,
        "ytick.labelsize": TEXT_PT,
        "lines.linewidth": 1.4,
        "legend.frameon": False,
        "legend.columnspacing": 1.0,
        "legend.handletextpad": 0.5,
        "legend.borderaxespad": 0,
        "legend.fontsize": TEXT_PT,
        "savefig.dpi": 200,
        "svg.fonttype": "none",
        "svg.hashsalt": "sensimnet",
        "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    }
