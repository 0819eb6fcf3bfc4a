"""Intraclass correlations from the two-way analysis of variance (Shrout and Fleiss 1979; McGraw and Wong 1996)."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, fdtri

from kr.errors import Refusal
from kr.steps.kit.samples import TOO_FEW, collect, levels_of, stated, tabulate, varies_within
from kr.values.comparison import COMPARISON, Comparison
from kr.values.design import Design
from kr.values.outcome import Outcome


def _mean_squares(values: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of units, of levels and of the error. `values` is test × unit × level, and NaN past each test's `n` units."""
    count = values.shape[2]
    values = values - values[:, :1, :1]
    centred = values - (np.nansum(values, axis=(1, 2)) / (n * count))[:, None, None]
    units, levels = centred.mean(axis=2, keepdims=True), np.nansum(centred, axis=1, keepdims=True) / n[:, None, None]
    return (
        count * np.nansum(units**2, axis=(1, 2)) / (n - 1),
        n * (levels**2).sum(axis=(1, 2)) / (count - 1),
        np.nansum((centred - units - levels) ** 2, axis=(1, 2)) / ((n - 1) * (count - 1)),
    )


@np.errstate(divide="ignore", invalid="ignore")
def reliability(
    table: pd.DataFrame,
    *,
    factor: str,
    levels: list[str] | None,
    averaged: bool,
    alpha: float,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
) -> Outcome:
    """How well `value` tells the units apart across the levels of `factor`: ICC(2,1) and ICC(3,1), or their mean's."""
    if "term" in by:
        raise Refusal("The results have a `term` of their own. Select one with `where`, and leave it out of `by`.")
    repeats = levels_of(table, factor, levels, design)
    if not varies_within(table, factor, unit_of_analysis, by, design):
        raise Refusal(f"No {unit_of_analysis} is measured at more than one {factor}.", at=("factor",))
    samples = collect(table, value, unit_of_analysis, by, {}, {factor: repeats})
    n, count = samples.n, len(repeats)
    units, occasions, error = _mean_squares(samples.values, n)
    df, df2 = n - 1.0, (n - 1.0) * (count - 1)
    tested = {"statistic": units / error, "df": df, "df2": df2, "p": fdtrc(df, df2, units / error), "n": n}
    reasons = {TOO_FEW: n < 3, "Its values leave no error to test against.": error <= 1e-26 * (units + occasions)}

    # Agreement also counts a shift between the levels as error, whose df are then Satterthwaite's.
    shift = count * (occasions - error) / n
    agreement = (units - error) / (units + (count - 1) * error + shift)
    parts = count * agreement * occasions, (n * (1 + (count - 1) * agreement) - count * agreement) * error
    agreement_df = (parts[0] + parts[1]) ** 2 / (parts[0] ** 2 / (count - 1) + parts[1] ** 2 / df2)
    rows = []
    for term, extra, error_df in (("agreement", shift, agreement_df), ("consistency", 0, df2)):
        quantiles = {"ci_low": fdtri(df, error_df, 1 - alpha / 2), "ci_high": fdtri(df, error_df, alpha / 2)}
        figures = {}
        for name, quantile in ({"estimate": 1} | quantiles).items():
            single = (units / quantile - error) / (units / quantile + (count - 1) * error + extra)
            figures[name] = count * single / (1 + (count - 1) * single) if averaged else single
        figures["estimate"] = np.where(n < 3, np.nan, figures["estimate"])
        rows.append(tabulate(samples.keys.assign(term=term), figures | tested, reasons))
    tests = pd.concat(rows).sort_index(kind="stable").reset_index(drop=True)
    tests[COMPARISON] = Comparison(value, looks=1)
    notes = stated("The intraclass correlation is 0.", "The intraclass correlation is above 0.", "", "greater")
    return Outcome({"tests": tests}, samples.exclusions, notes=notes | {"repeats": count})
