"""The report's charts, as inline SVG that reads in black and white too."""

import io
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from noshow_batch.arrays import Array
from noshow_batch.model import metrics
from noshow_batch.model.logistic import sigmoid
from noshow_batch.pages.words import Words

BLUE, ORANGE, GREY = "#1f5a8c", "#d9822b", "#8a8f94"
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "noshow",
    "font.size": 8.5,
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8eaec",
    "text.parse_math": False,
}
P = ParamSpec("P")


def chart(
    width: float, height: float
) -> Callable[[Callable[Concatenate[Axes, Words, P], None]], Callable[Concatenate[Words, P], Markup]]:
    """Turns a function that draws on axes into one that returns the picture."""

    def decorate(draw: Callable[Concatenate[Axes, Words, P], None]) -> Callable[Concatenate[Words, P], Markup]:
        def picture(t: Words, /, *args: P.args, **kwargs: P.kwargs) -> Markup:
            with matplotlib.rc_context(STYLE):
                figure = Figure((width, height), layout="constrained")
                draw(figure.subplots(), t, *args, **kwargs)
                figure.savefig(
                    svg := io.StringIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
                )
            return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])

        return picture

    return decorate


def _percents(t: Words) -> FuncFormatter:
    return FuncFormatter(lambda share, _: t.percent(share, int(round(share * 1000) % 10 != 0)))


@chart(7.4, 2.2)
def over_time(axes: Axes, t: Words, periods: pd.DataFrame) -> None:
    axes.plot(range(len(periods)), periods.rate, color=BLUE, marker="o", markersize=3)
    style = "month" if (periods.index.day == 1).all() else "brief"
    ticks = range(0, len(periods), -(-len(periods) // 9))
    axes.set_xticks(ticks, [t.date(periods.index[tick], style) for tick in ticks])
    axes.set_ylim(0, max(periods.rate.max() * 1.15, 0.01))
    axes.yaxis.set_major_formatter(_percents(t))


@chart(2.5, 2.1)
def bars(axes: Axes, t: Words, groups: pd.DataFrame) -> None:
    drawn = axes.bar([f"{name}\n{t.number(rows)}" for name, rows in groups.rows.items()], groups.rate, color=BLUE)
    axes.bar_label(drawn, [t.percent(rate) for rate in groups.rate], padding=2)
    axes.tick_params(axis="x", labelsize=7, length=0)
    axes.set(yticks=[], ymargin=0.15)
    axes.spines["left"].set_visible(False)
    axes.grid(False)


@chart(3.7, 2.7)
def curve_and_threshold(axes: Axes, t: Words, threshold: float) -> None:
    z = np.linspace(-6, 6, 241)
    p = sigmoid(z)
    axes.plot(z, p, color=BLUE)
    axes.fill_between(z, threshold, p, where=(p >= threshold).tolist(), color=ORANGE, alpha=0.3, linewidth=0)
    axes.axhline(threshold, color=ORANGE, linestyle="--")
    axes.text(-6, threshold + 0.02, t("chart.threshold", value=t.percent(threshold, 1)))
    axes.set(xlabel=t("chart.score"), ylabel=t("chart.risk"))
    axes.yaxis.set_major_formatter(_percents(t))


@chart(3.7, 2.7)
def learning_curve(axes: Axes, t: Words, losses: tuple[float, ...]) -> None:
    axes.plot(losses, color=BLUE, marker="o" if len(losses) < 50 else "", markersize=3)
    axes.set(xlabel=t("chart.step"), ylabel=t("chart.loss"))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda loss, _: t.number(loss, 2)))


@chart(7.4, 4.2)
def odds_ratios(axes: Axes, t: Words, subjects: pd.Series) -> None:
    subjects = subjects.sort_values()
    axes.figure.set_figheight(0.4 + 0.2 * len(subjects))  # type: ignore[union-attr]
    drawn = axes.barh([t(f"subject.{name}") for name in subjects.index], np.log(subjects), color=BLUE)
    axes.bar_label(drawn, [f"×{t.number(ratio, 2)}" for ratio in subjects], padding=3)
    axes.set(xticks=[], xmargin=0.12, ymargin=0.01)
    axes.tick_params(length=0)
    axes.grid(False)
    axes.spines["bottom"].set_visible(False)


@chart(3.7, 3.1)
def roc(axes: Axes, t: Words, y: Array, p: Array) -> None:
    axes.plot(*metrics.roc(y, p), color=BLUE)
    _diagonal(axes, t, 1, "chart.false_alarms", "chart.caught")


@chart(3.7, 3.1)
def calibration(axes: Axes, t: Words, y: Array, p: Array) -> None:
    groups = metrics.calibration(y, p)
    axes.plot(groups.predicted, groups.observed, color=BLUE, marker="o", markersize=4)
    _diagonal(
        axes, t, min(1, 1.1 * max(groups.predicted.max(), groups.observed.max())), "chart.predicted", "chart.observed"
    )


def _diagonal(axes: Axes, t: Words, top: float, x_label: str, y_label: str) -> None:
    axes.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel=t(x_label), ylabel=t(y_label))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_percents(t))
