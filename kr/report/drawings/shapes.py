"""The figures for a table whose kind has none of its own, chosen by its columns."""

from collections.abc import Iterator

from kr.report.drawings.curves import curves
from kr.report.drawings.estimates import individuals, points
from kr.report.drawings.matrices import PAIRS, matrix, pairs
from kr.report.drawings.probe import on_probe
from kr.report.figure import Figure
from kr.report.output import Drawable
from kr.report.registry import draws
from kr.report.summaries import is_individual
from kr.terms import KR


def by_shape(output: Drawable) -> Iterator[Figure]:
    frame = output.frame
    counts = {name: frame[name].count() if name in frame else 0 for name in ("estimate", "effect_size")}
    if counts["effect_size"] > max(counts["estimate"], 1):  # an omnibus test has no estimate
        yield from points(output, frame, "effect_size", null=0)
    elif not counts["estimate"] or frame["estimate"].dtype == object or output.is_averaged_later:
        return
    elif "time" in frame and frame["time"].nunique() > 1:
        yield from curves(output)
    elif any(second in frame for second in PAIRS.values()):
        yield from pairs(output)
    elif output.recorded.is_a(KR.Matrix) and len(output.keys) > 1:
        yield from matrix(output, *output.keys[-2:])
    else:
        mapped = list(on_probe(output, frame))
        yield from mapped
        if not is_individual(frame):
            yield from points(output, frame, label=_log_odds_label(output))
        elif not mapped:
            yield from individuals(output)


def _log_odds_label(output: Drawable) -> str:
    """A model that gives odds ratios has its estimates in log odds, and not in the unit of its outcome."""
    is_log_odds = "odds_ratio" in output.frame and output.stage.role(KR.PredictorsRole)
    return f"Change in the log odds of {output.outcome}" if is_log_odds else ""


@draws(KR.FittedModel, KR.FoldTable, KR.RegressionDiagnostics, KR.ClusterSummary, KR.PowerTable, KR.Predictions)
def nothing(output: Drawable) -> Iterator[Figure]:
    """Their numbers have no common scale, or say more as a table."""
    yield from ()
