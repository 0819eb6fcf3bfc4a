"""The atlases as the ontology states them, and the parcels that make up a brain area."""

from kr.ontology.graph import Graph
from kr.terms import IRI, KR, RDFS, SKOS

Parcels = tuple[tuple[str, str], ...]  # each a volume and a name in it


def _listed(terms: Graph, area: IRI, by: IRI) -> Parcels:
    return tuple((terms.need(by, KR.atlasVolume), name) for name in sorted(terms.all(area, by)))


def atlas_areas(terms: Graph) -> dict[str, dict[str, Parcels]]:
    """By the atlas's name, and then by the area's label."""
    return {
        terms.need(atlas, SKOS.notation): {
            terms.need(area, RDFS.label): _listed(terms, area, terms.need(atlas, KR.parcelsBy))
            for area in terms.subjects(KR.inAtlas)
            if atlas in terms.all(area, KR.inAtlas)
        }
        for atlas in terms.instances(KR.Atlas)
    }


def parcels_of(terms: Graph, area: IRI) -> Parcels:
    """The area's own parcels or, if it has none, those of its parts."""
    parcels: list[tuple[str, str]] = []
    wholes = [area]
    for whole in wholes:
        own = [parcel for by in terms.subjects(KR.atlasVolume) for parcel in _listed(terms, whole, by)]
        parcels += own
        if not own:
            parts = (part for part in terms.subjects(KR.partOf) if whole in terms.all(part, KR.partOf))
            wholes += [part for part in parts if part not in wholes]
    return tuple(sorted(set(parcels)))
