"""What a description says of a placed study: each channel's areas, and how its regions lie."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kr.anatomy import template
from kr.anatomy.atlases import areas_of, vertices_in
from kr.anatomy.sensitivity import Coverage
from kr.anatomy.survey import Survey
from kr.errors import listing
from kr.values.anatomy import SIDES, Anatomy, Parcel

LEAST_LISTED_SHARE = 0.05
LEAST_MEMBER_SHARE = 0.2
_CLEARLY_ON_A_SIDE = 0.8
_TEMPLATE_ERROR_MM = 16


@dataclass(frozen=True)
class RegionClaim:
    """What a study says of a region: its `area`, made of parcels or vertices, and its side. It may list no `channels`."""

    name: str
    area: str | None
    parcels: tuple[Parcel, ...]
    vertices: tuple[int, ...]
    side: str | None
    channels: tuple[str, ...]


@dataclass
class Findings:
    """Plain data, so that they can be cached.

    `shares` has rows of channel, atlas, area, side and share; `members`, of region, channel, participant and share.
    `refusals` are by region.
    """

    centres: dict[str, list[float]] = field(default_factory=dict)
    shares: list[list[Any]] = field(default_factory=list)
    members: list[list[Any]] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def examine(anatomy: Anatomy, claims: Sequence[RegionClaim]) -> Findings:
    by_area = {(name, area): at for name, atlas in anatomy.atlases.items() for area, at in areas_of(atlas).items()}
    claimed = [
        np.array(claim.vertices, dtype=int) if claim.vertices else vertices_in(claim.parcels) for claim in claims
    ]
    whole_cortex = np.arange(len(template.cortex().pial))
    survey = Survey(anatomy, [*by_area.values(), *claimed, whole_cortex])
    typical, labels = survey.typical, list(by_area)

    findings = Findings(dict(zip(typical.channels, (typical.centres.round(1) + 0.0).tolist(), strict=True)))
    for row, area, side in np.argwhere(typical.shares[:, : len(labels)] >= LEAST_LISTED_SHARE).tolist():
        share = round(float(typical.shares[row, area, side]), 3)
        findings.shares.append([typical.channels[row], *labels[area], SIDES[side], share])
    if survey.other_probes:
        findings.warnings.append(
            f"{survey.other_probes} recordings have their channels elsewhere than most. The table of channels and areas "
            "is that of the rest; averages by area follow each participant's own placement."
        )
    for index, (claim, vertices) in enumerate(zip(claims, claimed, strict=True), len(labels)):
        if claim.channels:
            _check_typed(claim, vertices, survey, findings)
        else:
            _choose_channels(claim, index, survey, findings)
    return findings


def _most_seen(findings: Findings, channels: Sequence[str]) -> str:
    """In words, by the first atlas."""
    totals: dict[tuple[str, str], float] = {}
    wanted = set(channels)
    for channel, atlas, area, side, share in findings.shares:
        if channel in wanted and atlas == findings.shares[0][1]:
            totals[side, area] = totals.get((side, area), 0) + share
    return listing(f"the {side} {area}" for side, area in sorted(totals, key=lambda place: -totals[place])[:3])


def _sides(claim: RegionClaim) -> list[int]:
    return [SIDES.index(claim.side)] if claim.side in SIDES else [0, 1]


def _choose_channels(claim: RegionClaim, index: int, survey: Survey, findings: Findings) -> None:
    members = []
    for participant, coverage in survey.by_participant().items():
        shares = coverage.shares[:, index, _sides(claim)].sum(axis=1)
        for row in np.flatnonzero(shares >= LEAST_MEMBER_SHARE):
            members.append([claim.name, coverage.channels[row], participant, round(float(shares[row]), 3)])
    findings.members += members
    if not members:
        place = f"{claim.side} {claim.area}" if claim.side in SIDES else claim.area
        findings.refusals[claim.name] = (
            f"The probe does not reach the {place}: no channel has {LEAST_MEMBER_SHARE:.0%} of its sensitivity there. "
            f"It lies mostly over {_most_seen(findings, survey.typical.channels) or 'no cortex'}."
        )
    elif survey.unplaced:
        findings.warnings.append(
            f"The region {claim.name} has no channels for {len(survey.unplaced)} participants, whose probe is not placed."
        )


def _check_typed(claim: RegionClaim, vertices: np.ndarray, survey: Survey, findings: Findings) -> None:
    typical: Coverage = survey.typical
    rows = [row for row, name in enumerate(typical.channels) if name in claim.channels]
    if not rows or survey.other_probes:  # with several probes, a channel's name is no one place
        return
    if claim.side in SIDES:
        other = 1 - SIDES.index(claim.side)
        on_other_side = typical.shares[rows, -1, other]
        if on_other_side.mean() >= _CLEARLY_ON_A_SIDE:
            findings.refusals[claim.name] = (
                f"It is said to be on the {claim.side}, but its channels lie over {_most_seen(findings, claim.channels)}. "
                "Correct its channels or its side or, if the probe is misplaced, name its `optodes`."
            )
            return
        if strays := [typical.channels[row] for row in np.array(rows)[on_other_side > 0.95]]:
            findings.warnings.append(f"In the region {claim.name}, {listing(strays)} lie on the {SIDES[other]}.")
    if len(vertices):
        cortex = template.cortex().pial[vertices]
        distance = np.median([np.linalg.norm(cortex - typical.centres[row], axis=1).min() for row in rows])
        if distance > _TEMPLATE_ERROR_MM:
            findings.warnings.append(
                f"The region {claim.name} seems to lie {distance:.0f} mm from the {claim.area}, over "
                f"{_most_seen(findings, claim.channels)}. A template can be {_TEMPLATE_ERROR_MM} mm off."
            )
