"""Means over channels, and over runs and sessions."""

import numpy as np
import pandas as pd

from kr.errors import Refusal, listing, unknown
from kr.steps.aggregation.coverage import channel_offsets
from kr.steps.aggregation.errors import ERROR_ROW, mean_errors, with_error_rows
from kr.steps.kit.grouping import groups, missing, numbers, records, shared_unit
from kr.values.design import Design, Membership
from kr.values.outcome import Exclusion, Outcome
from kr.values.parts import CORRELATION

_SHARE = "_share"  # the column of what each row's channel counts for in its region


def _means(
    table: pd.DataFrame,
    value: str,
    by: list[str],
    weights: str,
    unit: str,
    design: Design,
    errors: pd.DataFrame | None,
) -> Outcome:
    lacking, exclusions = missing(table, [value], [*by, *design.sources, "channel"])
    table = table[~lacking]
    shares = table[_SHARE].to_numpy() if _SHARE in table else 1.0
    table = table.drop(columns=_SHARE, errors="ignore")
    result, codes = groups(table, by)
    # What is true of a whole unit, such as an age, stays true of its mean.
    varying = {*by, value, ERROR_ROW, *design.sources, *design.measured, *design.computed}
    others = [name for name in table if name not in varying]
    if unit in by and others:
        constant = table.groupby(unit)[others].nunique(dropna=False).max() <= 1
        result = result.join(table[constant.index[constant]].groupby(codes).first())
    counts = numbers(table, "n") if weights == "n" else np.ones(len(table))
    weight = counts * shares
    total = np.bincount(codes, weight)
    values = numbers(table, value)
    if value == "estimate" and "unit" in table and (table["unit"] == CORRELATION).all():
        fisher_z = np.arctanh(values.clip(-1 + 1e-12, 1 - 1e-12))
        result["estimate"] = np.tanh(np.bincount(codes, weight * fisher_z) / total)
    else:
        result["estimate"] = np.bincount(codes, weight * values) / total
        if value == "estimate" and unit in by:
            result = result.assign(**mean_errors(table, codes, weight / total[codes], errors, design.sources))
    if value not in design.computed:
        result[value] = result["estimate"]
    return Outcome(
        {"table": result.assign(n=np.bincount(codes, counts).astype(int), **shared_unit(table, value, codes))},
        exclusions,
    )


def average(
    table: pd.DataFrame, *, weights: str, value: str, unit_of_analysis: str, by: list[str], design: Design
) -> Outcome:
    """The mean of `value` for each combination of `by`, over whatever else tells its rows apart."""
    outcome = _means(table, value, by, weights, unit_of_analysis, design, errors=None)
    pooled = [name for name in (*design.sources, *design.measured) if name in table and name not in by]
    outcome.notes["pooled"] = listing(pooled) or "nothing"
    return outcome


def region_average(
    table: pd.DataFrame,
    errors: pd.DataFrame | None,
    *,
    weights: str,
    missing_channels: str,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    regions: list[Membership],
) -> Outcome:
    """The mean of `value` over each region's channels. Without regions, each channel is its own.

    With `missing_channels` "fit", a channel that a recording lacks counts with its fitted value, and `coverage` is the
    share of the region's channels that were measured. The standard error is that of the measured channels' mean.
    """
    if "channel" not in table:
        raise unknown("column", "channel", table.columns)
    if "channel_2" in table:
        raise Refusal("Each row is an edge between two channels. Give the step that made them `between: regions`.")
    if errors is not None and len(errors):
        table = with_error_rows(table, errors)
    placed = _placed(table, regions) if regions else table.assign(region=table["channel"])
    if placed.empty:
        raise Refusal("None of the regions' channels is left in this table. Short channels are never fitted.")
    keys = list(dict.fromkeys([*by, "region"]))
    if regions and missing_channels == "fit" and "channel" not in by:
        outcome = _whole_region_means(placed, value, keys, weights, unit_of_analysis, design, regions, errors)
    else:
        outcome = _means(placed, value, keys, weights, unit_of_analysis, design, errors)
    sources = [name for name in by if name in design.sources]
    present = {tuple(row) for row in placed[[*sources, "region"]].drop_duplicates().to_numpy().tolist()}
    holders = groups(table, sources)[0]
    outcome.exclusions += [
        Exclusion("row", holder | {"region": region}, "empty_region", "None of the region's channels is left.")
        for row, holder in zip(holders.to_numpy().tolist(), records(holders), strict=True)
        for region in dict.fromkeys(member.region for member in regions)
        if (*row, region) not in present
    ]
    return outcome


def _whole_region_means(
    placed: pd.DataFrame,
    value: str,
    by: list[str],
    weights: str,
    unit: str,
    design: Design,
    regions: list[Membership],
    errors: pd.DataFrame | None,
) -> Outcome:
    """The means that all of each region's channels would have given, with the coverage."""
    values = numbers(placed, value).copy()
    has_value = ~np.isnan(values)
    kept = placed[has_value]
    measured = [name for name in placed if name in design.measured and name not in ("channel", "region")]
    holders = [name for name in placed if name in (*design.sources, *by, unit, "participant") and name not in measured]
    members = pd.DataFrame([vars(member) for member in regions])
    offsets, coverage = channel_offsets(kept, values[has_value], holders, measured, members)
    values[has_value] -= offsets
    outcome = _means(placed.assign(**{value: values}), value, by, weights, unit, design, errors)
    codes = groups(kept, by)[1]
    outcome.outputs["table"]["coverage"] = np.bincount(codes, coverage) / np.bincount(codes)
    return outcome


def _placed(table: pd.DataFrame, regions: list[Membership]) -> pd.DataFrame:
    """Each row once for every region that its channel is in."""
    members = pd.DataFrame([vars(member) for member in regions]).reset_index(names="_member")
    members = members.rename(columns={"weight": _SHARE})
    personal = members["participant"].notna()
    rows = table.drop(columns="region", errors="ignore").reset_index(names="_row")
    parts = [rows.merge(members[~personal].drop(columns="participant"), on="channel")]
    if personal.any():
        if "participant" not in table:
            raise Refusal("The regions differ by participant, and this table has no participant column.")
        parts.append(rows.merge(members[personal], on=["participant", "channel"]))
    return pd.concat(parts).sort_values(["_row", "_member"]).drop(columns=["_row", "_member"]).reset_index(drop=True)
