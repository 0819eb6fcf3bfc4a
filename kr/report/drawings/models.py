"""Regression: coefficients, residuals, paths and predictions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, NullLocator
from scipy.special import ndtri

from kr.report.canvas import GREY, INK, Canvas, colour, label_axes, name_ticks, panels, text, zero_line
from kr.report.drawings.estimates import points
from kr.report.drawings.faceted import dots, faceted
from kr.report.drawings.probe import on_probe
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import draws
from kr.report.summaries import facets
from kr.terms import KR

# These rows have intervals too, but are not effects.
_NOT_EFFECTS = ("intercept", "prediction", "tau_squared", "i_squared", "r_squared", "residual_sd")
_MOST_PATHS = 8


@draws(KR.CoefficientTable)
def coefficients(output: Drawable) -> Iterator[Figure]:
    frame = output.frame
    if not {"term", "ci_low"} <= set(frame):
        return
    effects = frame[frame["ci_low"].notna() & ~frame["term"].isin(_NOT_EFFECTS)]
    if not output.stage.role(KR.PredictorsRole):
        effects = output.with_unit(effects)
        yield from on_probe(output, effects)
        yield from points(output, effects, null=0)
        return
    yield from on_probe(output, effects)
    outcome = "log odds" if "odds_ratio" in frame else output.value_label
    yield from points(output, effects, null=0, label=f"Change in {outcome} for one unit of the term")


def _against_fit(axes: Any, part: pd.DataFrame) -> None:
    zero_line(axes)
    dots(axes, part["fitted"], part["residual"])


@draws(KR.RandomEffectTable, needs="estimate")
def random_effects(output: Drawable) -> Iterator[Figure]:
    def panel(axes: Any, part: pd.DataFrame) -> None:
        zero_line(axes)
        dots(axes, np.arange(1, len(part) + 1), np.sort(part["estimate"]))
        axes.locator_params("x", integer=True)

    caption, axis_labels = "How far each unit lies from the fixed effect.", ("Unit, by rank", output.value_label)
    yield from faceted(output, "Random effects", caption, axis_labels, panel)


@draws(KR.ResidualTable, needs="fitted residual")
def residuals(output: Drawable) -> Iterator[Figure]:
    frame = output.frame.dropna(subset=["fitted", "residual"])
    if frame.empty:
        return
    # A row's own predictors are among its columns; only what the coefficients are split by makes a separate model.
    shown = facets(output, frame, keys=output.model_keys, most=3)
    what = output.value_label
    residual = "Residual" + what.removeprefix(output.outcome)

    if "odds_ratio" in output.main.frame:
        caption = "A yes-or-no outcome always gives two bands. Look for points far from zero."
        yield from faceted(
            output, "Residuals", caption, ("Fitted probability", "Residual"), _against_fit, keys=output.model_keys
        )
        return

    def draw(canvas: Canvas) -> None:
        grid = panels(canvas, [heading for title in shown.titles for heading in (title, "")], (3.2, 2.0))
        for against, quantiles, part in zip(grid[::2], grid[1::2], shown.parts, strict=True):
            _against_fit(against, part)
            against.set(xlabel=text(f"Fitted {what}"), ylabel=residual)
            ordered = np.sort(part["residual"])
            normal = ndtri((np.arange(len(ordered)) + 0.5) / len(ordered))
            quantiles.plot(normal[[0, -1]], ordered.mean() + ordered.std() * normal[[0, -1]], color=GREY, lw=0.8)
            dots(quantiles, normal, ordered)
            quantiles.set(xlabel="Normal quantile (SD)", ylabel=residual)

    caption = "Left: a trend or a funnel speaks against the model. Right: normal residuals follow the line."
    yield output.figure("Residuals", caption + shown.note, draw)


def _penalty_axis(axes: Any, output: Drawable, part: pd.DataFrame) -> None:
    """Logarithmic, with a line at the penalty of this panel's model."""
    axes.set_xscale("log")
    axes.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"), minor_locator=NullLocator())
    for penalty in output.summary("penalty", part)["estimate"]:
        axes.axvline(penalty, color=GREY, lw=0.8, ls=":")


@draws(KR.RegularisationPath, needs="term penalty standardized_estimate")
def path(output: Drawable) -> Iterator[Figure]:
    frame = output.frame[(output.frame["term"] != "intercept") & (output.frame["penalty"] > 0)]
    largest = frame["standardized_estimate"].abs().groupby(frame["term"], sort=False).max().nlargest(_MOST_PATHS)
    shades = {term: colour(index) for index, term in enumerate(largest.index)}

    def panel(axes: Any, part: pd.DataFrame) -> None:
        zero_line(axes)
        for term, line in part.sort_values("penalty").groupby("term"):
            style = {"color": shades[term]} if term in shades else {"color": GREY, "lw": 0.4, "zorder": 1}
            axes.plot(line["penalty"], line["standardized_estimate"], **style)
        _penalty_axis(axes, output, part)

    caption = "The dotted line is the penalty that was used. The largest terms are named."
    key = {term: {"color": shade} for term, shade in shades.items()}
    axis_labels = ("Penalty", "Standardised coefficient")
    yield from faceted(output, "Regularisation path", caption, axis_labels, panel, "term", frame=frame, key=key)


@draws(KR.ValidationCurve, needs="penalty estimate standard_error")
def validation(output: Drawable) -> Iterator[Figure]:
    def panel(axes: Any, part: pd.DataFrame) -> None:
        error = part["standard_error"]
        axes.fill_between(part["penalty"], part["estimate"] - error, part["estimate"] + error, alpha=0.18, lw=0)
        axes.plot(part["penalty"], part["estimate"])
        _penalty_axis(axes, output, part)

    caption = "The band is one standard error. The dotted line is the penalty that was used."
    yield from faceted(output, "Cross-validated error", caption, ("Penalty", "Mean squared error"), panel)


@draws(KR.ModelComparison, needs="model probability")
def comparison(output: Drawable) -> Iterator[Figure]:
    def panel(axes: Any, part: pd.DataFrame) -> None:
        best = part.nlargest(10, "probability")
        axes.barh(np.arange(len(best)), best["probability"], height=0.55)
        name_ticks(axes.yaxis, best["model"].tolist())
        axes.set(xlim=(0, 1), ylim=(len(best) - 0.4, -0.6))

    yield from faceted(output, "The likeliest models", "", ("Posterior probability", ""), panel, "model")


@draws(KR.PredictiveDistribution, needs="along estimate ci_low ci_high prediction_low prediction_high")
def predictive(output: Drawable) -> Iterator[Figure]:
    frame = output.frame
    shown = facets(output, frame, keys=output.model_keys, most=1)
    along = list(shown.parts[0].groupby("along", sort=False))[:6]

    def draw(canvas: Canvas) -> None:
        grid = panels(canvas, shown.titles + [""] * (len(along) - 1), (3.0, 2.2), 3, sharey=True)
        label_axes(grid, "", output.value_label)
        for axes, (name, part) in zip(grid, along, strict=True):
            if part[name].dtype == object:
                places = np.arange(len(part))
                axes.vlines(places, part["prediction_low"], part["prediction_high"], lw=9, alpha=0.12)
                axes.vlines(places, part["ci_low"], part["ci_high"], lw=9, alpha=0.3)
                axes.plot(places, part["estimate"], "o")
                name_ticks(axes.xaxis, part[name].tolist(), most=6)
                axes.set_xlim(-0.6, len(part) - 0.4)
            else:
                for low, high, shade in (("prediction_low", "prediction_high", 0.12), ("ci_low", "ci_high", 0.3)):
                    axes.fill_between(part[name], part[low], part[high], color=colour(0), alpha=shade, lw=0)
                axes.plot(part[name], part["estimate"])
            axes.set_xlabel(text(name))

    caption = "The dark band is the interval of the mean, and the light one that of a new observation."
    yield output.figure("Predictions", caption + shown.note, draw)


@draws(KR.EquationTable, needs="estimate equation_size training_error selected")
def equations(output: Drawable) -> Iterator[Figure]:
    styles = {"held out": {"color": colour(0), "marker": "o"}, "training": {"color": GREY, "marker": "s", "ls": "--"}}

    def panel(axes: Any, part: pd.DataFrame) -> None:
        part = part.sort_values("equation_size")
        axes.plot(part["equation_size"], part["training_error"], **styles["training"])
        axes.plot(part["equation_size"], part["estimate"], **styles["held out"])
        chosen = part[part["selected"].astype(bool)]
        axes.plot(chosen["equation_size"], chosen["estimate"], "o", ms=11, mfc="none", color=INK)
        axes.locator_params("x", integer=True)

    axis_labels = ("Size of the equation (nodes)", "Error")
    caption = "The ring marks the chosen equation."
    yield from faceted(output, "Error against size", caption, axis_labels, panel, "equation", "term", key=styles)
