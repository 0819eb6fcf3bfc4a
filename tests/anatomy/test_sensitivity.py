import numpy as np
import pytest

from kr.anatomy import template
from kr.anatomy.atlases import vertices_in
from kr.anatomy.registration import register
from kr.anatomy.sensitivity import Sensitivity
from kr.ontology.atlases import atlas_areas, parcels_of
from kr.ontology.files import ontology
from kr.planning.anatomy import as_parcels
from kr.terms import KR
from kr.values.anatomy import Placement
from kr.values.parts import Montage
from tests.anatomy.probes import MOTOR, main_areas, probe

# Where the 10-20 sites project onto the cortex, in MNI space: Okamoto et al. 2004, NeuroImage 21:99.
OKAMOTO = {
    "Fp1": (-21.5, 70.2, -0.1), "Fp2": (28.4, 69.1, -0.4), "F7": (-54.8, 33.9, -3.5), "F8": (56.6, 30.8, -4.1),
    "F3": (-35.5, 49.4, 32.4), "F4": (40.2, 47.6, 32.1), "T7": (-70.2, -21.3, -10.7), "T8": (71.9, -25.2, -8.2),
    "C3": (-52.2, -16.4, 57.8), "C4": (54.1, -18.0, 57.5), "P7": (-61.5, -65.3, 1.1), "P8": (59.3, -67.6, 3.8),
    "P3": (-39.5, -76.3, 47.4), "P4": (36.8, -74.9, 49.2), "O1": (-26.8, -100.2, 12.8), "O2": (24.1, -100.5, 14.1),
    "Fz": (0.6, 40.9, 53.9), "Cz": (0.8, -14.7, 73.9), "Pz": (0.2, -62.1, 64.5),
}  # fmt: skip


def distances_from_okamoto():
    """For channels of 30 mm across each site, in two directions."""
    sites = np.array([template.site(name) for name in OKAMOTO])
    tangents = np.linalg.svd(template.directions(sites)[:, None])[2][:, 1:]
    centres = []
    for along in tangents.transpose(1, 0, 2):
        sources, detectors = (
            dict(zip(OKAMOTO, template.onto_scalp(sites + mm * along), strict=True)) for mm in (-15, 15)
        )
        centres.append(Sensitivity(Placement(sources, detectors), {name: (name, name) for name in OKAMOTO}).centres)
    return np.linalg.norm(np.mean(centres, axis=0) - list(OKAMOTO.values()), axis=1)


def test_the_centres_under_the_10_20_sites_are_where_okamoto_found_them():
    distances = distances_from_okamoto()
    assert np.median(distances) < 8 and distances.max() < 16


@pytest.mark.parametrize(
    ("link", "side", "gyrus", "brodmann"),
    [
        ("F3-F5", "left", "middle frontal gyrus", "BA46"),
        ("F7-F5", "left", "pars triangularis", "BA45 BA47"),
        ("C4-FC4", "right", "precentral gyrus", "BA6"),
        ("C3-CP3", "left", "postcentral gyrus", "BA1 BA2 BA40"),
        ("T8-TP8", "right", "middle temporal gyrus", "BA21"),
    ],
)
def test_well_known_channels_see_their_areas(link, side, gyrus, brodmann):
    channels, names = probe([link])
    placement = register(channels, Montage(), names).placement
    assert main_areas(placement, channels)[0][:2] == (side, gyrus)
    assert main_areas(placement, channels, "brodmann")[0][1] in brodmann.split()


def test_shares_and_centres_are_the_light_model_written_out():
    channels, names = probe(MOTOR)
    placement, cortex = register(channels, Montage(), names).placement, template.cortex()
    sensitivity = Sensitivity(placement, {channel.name: (channel.source, channel.detector) for channel in channels})
    in_front = np.flatnonzero(cortex.pial[:, 1] > -10)
    for row, channel in enumerate(channels):
        ends = [placement.sources[channel.source], placement.detectors[channel.detector]]
        distances = np.linalg.norm(cortex.pial - np.array(ends)[:, None], axis=2)
        seen = cortex.areas * (np.exp(-0.2 * distances) / distances).prod(axis=0)
        seen /= seen.sum()
        assert sensitivity.centres[row] == pytest.approx(seen @ cortex.pial)
        assert sensitivity.shares([in_front])[row].sum() == pytest.approx(seen[in_front].sum())
        assert sensitivity.spread(np.eye(len(channels))[row]) * cortex.areas == pytest.approx(seen)


def test_an_atlas_has_no_overlap_and_every_area_of_the_cortex_has_vertices():
    terms = ontology()
    for areas in atlas_areas(terms).values():
        vertices = np.concatenate([vertices_in(as_parcels(parcels)) for parcels in areas.values()])
        assert len(set(vertices)) == len(vertices) > 14_000
    without = [
        area for area in terms.instances(KR.BrainArea) if not len(vertices_in(as_parcels(parcels_of(terms, area))))
    ]
    assert without == [KR.Cerebellum]
