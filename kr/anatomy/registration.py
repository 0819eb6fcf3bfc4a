"""Places a probe on the template head, from the best evidence that there is. It never guesses."""

from dataclasses import dataclass

import numpy as np

from kr.anatomy import template
from kr.anatomy.fitting import Similarity, flat_onto_scalp, is_flat, root_mean_square
from kr.errors import listing
from kr.values.anatomy import Placement
from kr.values.parts import Channel, Montage

WORST_FIT_MM = 15.0  # root mean square, of landmarks from their sites and of optodes from the scalp
_LEAST_HEIGHT_MM = 15.0  # of a probe above landmarks in a plane, to tell up from down
_CLEARLY_BETTER_MM = 5.0  # by which a fit must beat its mirror image
_NAME_THEM = "Name the optodes' 10-5 positions in the study, as in `optodes: {S1: C3, D1: FC3}`."
# Frames that are defined by the nasion and the ears, by the direction of their x axis, and frames of the template.
_X_TO_THE_RIGHT = ("captrak", "elektaneuromag", "neuromagelektamegin", "chietiitab", "head")
_X_FORWARDS = ("ctf", "4dbti", "kityokogawa", "eeglab", "eeglab-hj")
_TEMPLATE_FRAMES = ("mni", "fsaverage", "icbm152", "icbm452", "ixi549")
# MNE gives a recording without landmarks those of fsaverage, whatever frame its optodes are in.
_MNE_STAND_INS = np.array([[-80.62, -29.09, -41.31], [1.47, 85.07, -34.84], [84.36, -28.5, -41.28]])


class UnplacedError(Exception):
    """Why a probe has no place on the head, and what would give it one."""


@dataclass(frozen=True)
class Registration:
    """`method` is names, landmarks, frame or anchors.

    `fit_mm` is the root mean square error of the landmarks or anchors; for a frame, of the optodes from the scalp; and
    for names, of the separations, if the file has any.
    """

    placement: Placement
    method: str
    fit_mm: float | None


class _Probe:
    """The optodes of some channels. `ends` has the rows of each channel's source and detector."""

    def __init__(self, channels: list[Channel]) -> None:
        sources = {channel.source: channel.source_position for channel in channels}
        detectors = {channel.detector: channel.detector_position for channel in channels}
        self.channels, self.source_count, self.labels = channels, len(sources), [*sources, *detectors]
        positions = [position or (np.nan,) * 3 for position in (*sources.values(), *detectors.values())]
        self.positions = np.array(positions, dtype=float)
        source_rows = {label: row for row, label in enumerate(sources)}
        detector_rows = {label: row for row, label in enumerate(detectors, len(sources))}
        self.ends = np.array([(source_rows[channel.source], detector_rows[channel.detector]) for channel in channels])

    def anchors(self, named: dict[str, str]) -> dict[int, np.ndarray]:
        """The site of each optode that has a known one, by row."""
        stated = {row: template.site(named[label]) for row, label in enumerate(self.labels) if label in named}
        return {row: site for row, site in stated.items() if site is not None}

    def patches(self) -> list[np.ndarray]:
        """The rows of each group of optodes that channels link."""
        patch = np.arange(len(self.labels))
        for source, detector in self.ends:
            patch[patch == patch[detector]] = patch[source]
        return [np.flatnonzero(patch == number) for number in np.unique(patch)]

    def at(self, points: np.ndarray) -> Placement:
        rounded = [(x, y, z) for x, y, z in (points.round(1) + 0.0).tolist()]
        placed = list(zip(self.labels, rounded, strict=True))
        return Placement(dict(placed[: self.source_count]), dict(placed[self.source_count :]))


def register(channels: list[Channel], montage: Montage, named: dict[str, str]) -> Registration:
    """Place the optodes of these channels. `named` has the 10-5 sites that the study gives to optodes."""
    probe = _Probe(channels)
    anchors = probe.anchors(named)
    if len(anchors) == len(probe.labels):
        return _by_names(probe, anchors)
    has_positions = bool(np.isfinite(probe.positions).all())
    is_solid = has_positions and not is_flat(probe.positions)
    landmarks = _known_landmarks(montage)
    if _are_stand_ins(landmarks) and not (montage.coordinate_system or "").casefold().startswith(_TEMPLATE_FRAMES):
        landmarks, montage = [], Montage(sites=montage.sites)
    if is_solid and len(landmarks) >= 3:
        return _by_landmarks(probe, landmarks, anchors, montage.coordinate_system)
    anchors = probe.anchors(montage.sites | named)
    if len(anchors) == len(probe.labels):
        return _by_names(probe, anchors)
    if not has_positions:
        lacking = [label for row, label in enumerate(probe.labels) if row not in anchors]
        raise UnplacedError(f"The files do not give the position of {listing(lacking, 4)}. {_NAME_THEM}")
    if not is_solid:
        return _by_anchors(probe, anchors)
    if len(anchors) >= 3 and _frame_of(montage.coordinate_system) is None:
        return _by_landmarks(probe, [], anchors, None)
    return _by_frame(probe, montage.coordinate_system, anchors)


def _known_landmarks(montage: Montage) -> list[tuple[np.ndarray, np.ndarray]]:
    pairs = [(np.array(position), template.site(name)) for name, position in montage.landmarks.items()]
    return [(position, site) for position, site in pairs if site is not None and np.isfinite(position).all()]


def _are_stand_ins(landmarks: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    stated = np.array([position for position, _ in landmarks]).reshape(-1, 1, 3)
    return bool((np.linalg.norm(stated - _MNE_STAND_INS, axis=2) < 0.1).any(axis=0).all())


def _by_names(probe: _Probe, anchors: dict[int, np.ndarray]) -> Registration:
    points = np.array([anchors[row] for row in range(len(probe.labels))])
    separations = np.linalg.norm(points[probe.ends[:, 0]] - points[probe.ends[:, 1]], axis=1)
    in_file = np.array([channel.distance_mm or np.nan for channel in probe.channels])
    # A cap's holders are often drawn together, and a small head has shorter distances, so this catches only slips.
    is_slip = (separations > np.fmax(2 * in_file + 10, 75)) | (separations == 0)
    if is_slip.any():
        worst = int(is_slip.argmax())
        cause = f"By the names of its optodes, {probe.channels[worst].name} would be {separations[worst]:.0f} mm long."
        raise UnplacedError(f"{cause} Correct them under `optodes`.")
    errors = (separations - in_file)[np.isfinite(in_file)]
    return Registration(probe.at(points), "names", root_mean_square(errors[:, None]) if len(errors) else None)


def _by_landmarks(
    probe: _Probe, landmarks: list[tuple[np.ndarray, np.ndarray]], anchors: dict[int, np.ndarray], frame: str | None
) -> Registration:
    pairs = landmarks + [(probe.positions[row], site) for row, site in anchors.items()]
    measured, sites = (np.array(side) for side in zip(*pairs, strict=True))
    if _spread(sites)[1] < 8:
        raise UnplacedError(f"Its landmarks or named optodes lie on a line. {_NAME_THEM}")
    fits = [Similarity.fit(measured, sites, mirrored) for mirrored in (False, True)]
    best = min(fit.error for fit in fits)
    if not best <= WORST_FIT_MM:
        cause = f"Its landmarks or named optodes miss their places on the template by {best:.0f} mm."
        raise UnplacedError(f"{cause} Check their names. {_NAME_THEM}")
    # Landmarks in a plane fit as well either way round. The optodes then tell which side of it is up.
    fits = [fit for fit in fits if fit.error <= best + _CLEARLY_BETTER_MM]
    nearest = min((fit.apply(probe.positions) for fit in fits), key=_off_scalp)
    _require_on_scalp(nearest, "With its landmarks on the template's")
    if len(fits) == 2:
        fits = _upright(fits, probe.positions)
    if len(fits) != 1 or (fits[0].mirrored and _frame_of(frame) is not None):
        cause = "Its coordinates could be mirrored, so left and right are in doubt."
        raise UnplacedError(f"{cause} Give a landmark on the crown, such as Cz, and the true frame. {_NAME_THEM}")
    points = fits[0].apply(probe.positions)
    _require_over_brain(points, "With its landmarks on the template's")
    points = template.onto_scalp(points)
    _require_at_sites(probe, points, anchors, "By its landmarks")
    return Registration(probe.at(points), "landmarks", fits[0].error)


def _spread(points: np.ndarray) -> np.ndarray:
    """Standard deviations along the principal axes, the largest first."""
    return np.linalg.svd(points - points.mean(axis=0), compute_uv=False) / np.sqrt(len(points))


def _upright(fits: list[Similarity], positions: np.ndarray) -> list[Similarity]:
    """Of a fit and its mirror image, those that could be right: on the scalp, and not hanging below the other."""
    gaps = [_off_scalp(fit.apply(positions)) for fit in fits]
    fits = [
        fit for fit, gap in zip(fits, gaps, strict=True) if gap <= max(WORST_FIT_MM, min(gaps) + _CLEARLY_BETTER_MM)
    ]
    heights = [fit.apply(positions)[:, 2].mean() for fit in fits]
    lowest_seen = min(site[2] for site in template.sites().values()) + 2 * _LEAST_HEIGHT_MM
    return [
        fit
        for fit, height in zip(fits, heights, strict=True)
        if height > lowest_seen or height > max(heights) - 2 * _LEAST_HEIGHT_MM
    ]


def _off_scalp(points: np.ndarray) -> float:
    return root_mean_square(points - template.onto_scalp(points))


def _require_on_scalp(points: np.ndarray, given: str) -> float:
    error = _off_scalp(points)
    if not error <= WORST_FIT_MM:
        raise UnplacedError(f"{given}, the optodes lie {error:.0f} mm off the scalp. {_NAME_THEM}")
    return error


def _require_over_brain(points: np.ndarray, given: str) -> float:
    """Gives the optodes' distance from the scalp."""
    error = _require_on_scalp(points, given)
    if np.median(points[:, 2]) < template.sites()["Nz"][2]:
        raise UnplacedError(f"{given}, the probe lies under the brain. {_NAME_THEM}")
    return error


def _require_at_sites(probe: _Probe, points: np.ndarray, anchors: dict[int, np.ndarray], given: str) -> None:
    for row, site in anchors.items():
        if (miss := np.linalg.norm(points[row] - site)) > 2 * WORST_FIT_MM:
            cause = f"{given}, {probe.labels[row]} lies {miss:.0f} mm from the site that it is named for."
            raise UnplacedError(f"{cause} Correct its name, or name them all under `optodes`.")


def _frame_of(name: str | None) -> tuple[np.ndarray, np.ndarray] | None:
    """The origin and the axes (as rows) of a named, right-handed frame on the template."""
    name = (name or "").casefold()
    if name.startswith(_TEMPLATE_FRAMES):
        return np.zeros(3), np.eye(3)
    if name not in (*_X_TO_THE_RIGHT, *_X_FORWARDS):
        return None
    nasion, left, right = (template.sites()[fiducial] for fiducial in ("Nz", "LPA", "RPA"))
    # The template is symmetric, so the two conventions' origins agree.
    origin = (left + right) / 2
    forwards = (nasion - origin) / np.linalg.norm(nasion - origin)
    up = np.cross(right - left, forwards)
    up /= np.linalg.norm(up)
    leftwards = np.cross(up, forwards)
    return origin, np.array([forwards, leftwards, up] if name in _X_FORWARDS else [-leftwards, forwards, up])


def _by_frame(probe: _Probe, name: str | None, anchors: dict[int, np.ndarray]) -> Registration:
    frame = _frame_of(name)
    if frame is None:
        raise UnplacedError(f"The files name neither three landmarks nor a frame that kr knows. {_NAME_THEM}")
    origin, axes = frame
    turned = probe.positions @ axes
    # Heads differ in size, and the frame says nothing of that.
    scales = np.linspace(0.8, 1.3, 51)
    points = origin + turned * min(scales, key=lambda scale: _off_scalp(origin + turned * scale))
    error = _require_over_brain(points, f"In the frame {name}")
    points = template.onto_scalp(points)
    _require_at_sites(probe, points, anchors, f"In the frame {name}")
    return Registration(probe.at(points), "frame", error)


def _by_anchors(probe: _Probe, anchors: dict[int, np.ndarray]) -> Registration:
    """A drawing says nothing of how its patches lie to each other, so each needs anchors of its own."""
    points, errors = np.empty_like(probe.positions), []
    for rows in probe.patches():
        is_anchor = np.isin(rows, list(anchors))
        sites = np.array([anchors[row] for row in rows[is_anchor]])
        if is_anchor.all():
            points[rows] = sites
            continue
        labels = listing([probe.labels[row] for row in rows], 4)
        wrapping = flat_onto_scalp(probe.positions[rows], is_anchor, sites) if len(sites) >= 3 else None
        if wrapping and not wrapping.error <= WORST_FIT_MM / 1.5:
            cause = f"The named optodes among {labels} miss their sites by {wrapping.error:.0f} mm"
            raise UnplacedError(f"{cause} when the drawing is laid on them. Correct them under `optodes`, or name all.")
        # Sites along one line of the scalp, such as Fz, Cz and Pz, fit as well with the drawing turned over.
        if not wrapping or wrapping.mirrored_error < wrapping.error + 2 * _CLEARLY_BETTER_MM:
            cause = f"Its positions are a flat drawing. Name the 10-5 positions of three or more of {labels}"
            raise UnplacedError(f"{cause}, not on one line, as in `optodes: {{S1: C3, D1: FC3, D2: C5}}`.")
        points[rows] = wrapping.points
        errors.append(wrapping.error)
    return Registration(probe.at(points), "anchors", max(errors, default=0.0))
