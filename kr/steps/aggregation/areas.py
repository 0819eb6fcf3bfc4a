"""Means over the channels that see each area of an atlas."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kr.anatomy.atlases import areas_of
from kr.anatomy.survey import Survey
from kr.errors import Refusal, unknown
from kr.steps.aggregation.averaging import region_average
from kr.values.anatomy import SIDES, Anatomy
from kr.values.design import Design, Membership
from kr.values.outcome import Exclusion, Outcome

_KEYS = ("area", "hemisphere")


def area_average(
    table: pd.DataFrame,
    errors: pd.DataFrame | None,
    *,
    atlas: str,
    min_share: float,
    weights: str,
    value: str,
    unit_of_analysis: str,
    by: list[str],
    design: Design,
    anatomy: Anatomy,
) -> Outcome:
    """The mean of `value` in each area and hemisphere, over the channels that have `min_share` of their sensitivity there.

    Each channel counts by that share. As in `region_average`, one that a recording lacks counts with its fitted value.
    """
    _check(table, atlas, design, anatomy)
    areas = areas_of(anatomy.atlases[atlas])
    survey, names = Survey(anatomy, list(areas.values())), list(areas)
    places: dict[str, dict[str, str]] = {}  # by a passing name, under which each is averaged as a region
    members = []
    for participant, coverage in survey.by_participant().items():
        for area, side, row in np.argwhere(coverage.shares.transpose(1, 2, 0) >= min_share).tolist():
            region = f"{area * len(SIDES) + side:06}"
            places[region] = dict(zip(_KEYS, (names[area], SIDES[side]), strict=True))
            share = round(float(coverage.shares[row, area, side]), 6)
            members.append(Membership(region, coverage.channels[row], participant, share))
    if not members:
        reason = next(iter(survey.unplaced.values()), f"No channel has a share of {min_share:g} in any of its areas.")
        raise Refusal(f"The probe covers no area of the atlas. {reason}")

    people = table["participant"] if "participant" in table else pd.Series("", table.index)
    unplaced = [name for name in survey.unplaced if (people == name).any()]
    outcome = region_average(
        table[~people.isin(unplaced)],
        errors,
        weights=weights,
        missing_channels="fit",
        value=value,
        unit_of_analysis=unit_of_analysis,
        by=by,
        design=design,
        regions=members,
    )
    means = outcome.outputs["table"]
    regions = means.pop("region")
    outcome.outputs["table"] = means.assign(**{key: [places[region][key] for region in regions] for key in _KEYS})
    outcome.exclusions = [_by_area(exclusion, places) for exclusion in outcome.exclusions]
    outcome.exclusions += [
        Exclusion("participant", {"participant": n}, "unplaced", survey.unplaced[n]) for n in unplaced
    ]
    return outcome


def _check(table: pd.DataFrame, atlas: str, design: Design, anatomy: Anatomy) -> None:
    if not anatomy.placements:
        reason = next(iter(anatomy.unplaced.values()), "The study has no recordings with long channels.")
        raise Refusal(f"The probe is not placed on the head. {reason}")
    if atlas not in anatomy.atlases:
        raise Refusal("The study has no `atlas` of its own.", at=("atlas",))
    if "channel" not in table:
        raise unknown("column", "channel", table.columns)
    for key in _KEYS:
        if key in table or key not in design.measured:
            raise Refusal(f"This step gives the column '{key}', and the study has one of that name. Rename yours.")


def _by_area(exclusion: Exclusion, places: dict[str, dict[str, str]]) -> Exclusion:
    if "region" not in exclusion.keys:
        return exclusion
    keys = {column: cell for column, cell in exclusion.keys.items() if column != "region"}
    reason = "No channel that sees this area is left." if exclusion.rule == "empty_region" else exclusion.reason
    return replace(exclusion, keys=keys | places[exclusion.keys["region"]], reason=reason)
