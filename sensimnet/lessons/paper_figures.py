"""The figures of both papers, drawn from our own runs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sensimnet.lessons.learning_paper import Comparison, Experiments
from sensimnet.lessons.replication_paper import Measured, Replication, Study
from sensimnet.report.style import MUTED, WIDTH_IN, figure_style, look_of

# In the order in which they are drawn. The last two need MNIST's file.
FIGURE_NAMES = (
    "replication-figure-2",
    "replication-figure-3",
    "replication-figure-4",
    "learning-synthetic",
    "learning-claim",
    "mnist-ridge",
    "mnist-lasso",
)
_NOTE = "Points: simulated, with 95% intervals (some smaller than the mark). Lines: closed form."
_ROUNDING = 1e-6


def figures(replication: Replication, learning: Experiments) -> dict[str, Figure]:
    """Return every figure, by the name of its file without the suffix."""
    _, figure_2, figure_3, plant = replication
    rows = "rows drawn from its moments" if plant.data["drawn"] else "its real rows"
    with figure_style():
        drawn = [
            _policies(figure_2, f"Figure 2: {_setting(figure_2)}", "y"),
            _policies(figure_3, f"Figure 3: {_setting(figure_3)}", "y"),
            _policies(plant, f"Figure 4: the power plant, on {rows}", "MW"),
            _learners(learning.synthetic, logarithmic=True),
            _learners(learning.tuned, "Budget of readings; tuned steps"),
            *(_learners([comparison]) for comparison in learning.mnist),
        ]
    return dict(zip(FIGURE_NAMES, drawn, strict=False))


def _setting(study: Study) -> str:
    weights, noise = (
        ", ".join(f"{value:g}" for value in values)
        for values in (study.problem.coefficients, study.problem.noise_variance)
    )
    return f"weights ({weights}), noise variances ({noise})"


def _policies(study: Study, title: str, unit: str) -> Figure:
    """Draw each policy's errors, and beside them how many times larger the first policy's is."""
    figure = Figure(figsize=(WIDTH_IN + 1.5, 3.5))
    errors, ratios = figure.subplots(1, 2)
    budgets = study.budgets
    baseline, *informed = dict.fromkeys(policy for policy, _ in study.rows)
    for policy in baseline, *informed:
        _points_on_a_line(errors, policy, budgets, [study.mse(policy, n) for n in budgets])
    for policy in informed:
        measured = [study.ratio(baseline, policy, n) for n in budgets]
        _points_on_a_line(ratios, policy, budgets, measured)
    ratios.axhline(1, color=look_of(baseline).colour, linestyle=":", linewidth=1)
    if (floor := study.problem.floor) > _ROUNDING:
        errors.axhline(floor, color=MUTED, linestyle="--", linewidth=1, label="with no noise")
    else:
        errors.set_ylim(bottom=0)
    other = informed[0] if len(informed) == 1 else "the policy"
    labels = f"Mean squared error ({unit}²)", f"Error ratio: {baseline} ÷ {other}"
    for axes, label in zip(figure.axes, labels, strict=True):
        axes.set(xlabel="Budget (replicas a round)", ylabel=label, xlim=(0, None))
        axes.grid()
    errors.legend()
    figure.suptitle(title, x=0.01, ha="left", fontsize=9.5, fontweight="bold")
    figure.supxlabel(_NOTE, x=0.01, ha="left", fontsize=8, color=MUTED)
    return figure


def _points_on_a_line(
    axes: Axes, policy: str, budgets: Sequence[int], measured: list[Measured]
) -> None:
    """Draw the closed form as a line, and the simulation as points with their intervals."""
    colour, marker = look_of(policy)
    ring = policy == "optimal"  # It often has the plan of joint, which must show through.
    simulated, low, high, closed_form = np.transpose(measured)
    axes.plot(budgets, closed_form, color=colour, linewidth=1.1)
    axes.errorbar(
        budgets,
        simulated,
        [simulated - low, high - simulated],
        color=colour,
        marker=marker,
        markersize=8 if ring else 4.5,
        markerfacecolor="none" if ring else colour,
        linestyle="none",
        elinewidth=1,
        capsize=2.5,
        label=policy,
    )


def _learners(
    comparisons: list[Comparison], xlabel: str = "Readings so far", logarithmic: bool = False
) -> Figure:
    """Draw error against readings, with a panel for each comparison."""
    figure = Figure(figsize=(WIDTH_IN + 1.5 * (len(comparisons) - 1), 3.9))
    panels = figure.subplots(1, len(comparisons), sharey=True, squeeze=False)[0]
    for axes, comparison in zip(panels, comparisons, strict=True):
        _learning_curves(axes, comparison)
        axes.set_xlabel(xlabel)
    if logarithmic:
        least = min(min(line.get_ydata()) for axes in panels for line in axes.lines)
        panels[0].set(yscale="log", ylim=(least / 2, 1.3))
        panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].set_ylabel("Test error (predicting 0 scores 1)")
    return figure


def _learning_curves(axes: Axes, comparison: Comparison) -> None:
    problem, readings, errors, seeds = comparison
    for learner in errors:
        colour, marker = look_of(learner)
        mean, low, high = comparison.curve(learner)
        style = "--" if learner.startswith(("full", "erm")) else "-"
        axes.fill_between(readings, low, high, color=colour, alpha=0.14, lw=0)
        axes.plot(readings, mean, style, color=colour, marker=marker, markersize=4.5, label=learner)
    axes.set_xscale("log")
    axes.set_xticks(readings, [f"{count:,}" for count in readings])
    axes.minorticks_off()
    axes.grid()
    axes.set_title(problem.title, pad=26)
    note = (
        f"{problem.setting.sensors_per_round} of {len(problem.setting.names)} sensors a round "
        f"(dashed: all)\nMean of {seeds} seeds, with its 95% interval"
    )
    axes.text(0, 1.015, note, transform=axes.transAxes, color=MUTED, fontsize=8, va="bottom")
    columns = 3 if len(errors) % 3 == 0 else 2
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=columns, columnspacing=1)
