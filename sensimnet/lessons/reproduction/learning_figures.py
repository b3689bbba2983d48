"""The learning experiments as figures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sensimnet.lessons.reproduction.learning_paper import Experiments, LearnerCurves
from sensimnet.report.style import MUTED, WIDTH_IN, figure_style, look_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ERROR_LABEL = "Test error (predicting 0 scores 1)"


def figures(experiments: Experiments) -> dict[str, "Figure"]:
    """Return every figure, by the name of its file without the suffix."""
    drawn = {
        "learning-synthetic": draw(experiments.synthetic, "Readings so far", logarithmic=True),
        "learning-claim": draw(experiments.tuned, "Budget of readings; tuned steps"),
    }
    for comparison in experiments.mnist:
        name = comparison.title.lower().replace(" ", "-")
        drawn[name] = draw([comparison], "Readings so far")
    return drawn


def draw(comparisons: Sequence[LearnerCurves], label: str, logarithmic: bool = False) -> "Figure":
    """Draw error against readings, a panel for each comparison, with bands for the intervals."""
    from matplotlib.figure import Figure

    with figure_style():
        figure = Figure(figsize=(WIDTH_IN + 1.5 * (len(comparisons) - 1), 3.9))
        panels = figure.subplots(1, len(comparisons), sharey=True, squeeze=False)[0]
        for axes, comparison in zip(panels, comparisons, strict=True):
            _draw_curves(axes, comparison)
            axes.set_xlabel(label)
        if logarithmic:
            least = min(min(curve.error) for one in comparisons for curve in one.curves)
            panels[0].set(yscale="log", ylim=(least / 2, 1.3))
            panels[0].yaxis.set_major_formatter("{x:g}")
        panels[0].set_ylabel(_ERROR_LABEL)
    return figure


def _draw_curves(axes: "Axes", comparison: LearnerCurves) -> None:
    for curve in comparison.curves:
        colour, marker = look_of(curve.learner)
        sees_all = curve.learner in (comparison.family.online, comparison.family.offline)
        axes.fill_between(curve.readings, curve.low, curve.high, color=colour, alpha=0.14, lw=0)
        axes.plot(
            curve.readings,
            curve.error,
            color=colour,
            marker=marker,
            markersize=4.5,
            linestyle="--" if sees_all else "-",
            label=curve.learner,
        )
    readings = comparison.curves[0].readings
    axes.set_xscale("log")
    axes.set_xticks(readings, [f"{count:,}" for count in readings])
    axes.minorticks_off()
    axes.grid()
    axes.set_title(comparison.title, pad=26)
    note = (
        f"{comparison.sensors_per_round} of {comparison.sensors} sensors a round (dashed: all)\n"
        f"Mean of {comparison.seeds} seeds, with its 95% interval"
    )
    axes.text(0, 1.015, note, transform=axes.transAxes, color=MUTED, fontsize=8, va="bottom")
    columns = 3 if len(comparison.curves) % 3 == 0 else 2
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, columnspacing=1)
