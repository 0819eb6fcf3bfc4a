"""Writes what a placed study's channels see, and chooses the channels of regions that name only an area."""

from kr import digest
from kr.anatomy.findings import Findings, RegionClaim, examine
from kr.annotation.inventory import Inventory
from kr.annotation.placing import template_versions
from kr.engine.environment import environment
from kr.errors import Refusal
from kr.ontology.atlases import parcels_of
from kr.ontology.graph import Graph
from kr.planning.anatomy import as_parcels, read_anatomy, read_probe
from kr.store.rows import Vocabulary
from kr.syntax.records import thing
from kr.terms import KR, RDFS, SKOS
from kr.values.anatomy import OWN_ATLAS, Anatomy
from kr.values.design import Membership


def write_channel_areas(graph: Graph, inventory: Inventory) -> list[str]:
    """`graph` has the placements and the regions' terms. Adds to the study's `regions`, and returns warnings."""
    study = inventory.study
    anatomy = read_anatomy(graph, study.iri, read_probe(graph, study.iri), study.catalogue.graph)
    claims = _claims(graph, inventory, anatomy)
    for claim in (claim for claim in claims if not claim.channels):
        at = ("study", "regions", claim.name)
        if not anatomy.placements:
            reason = next(iter(anatomy.unplaced.values()), "The study has no recordings.")
            raise Refusal(f"kr cannot choose its channels, as the probe is not placed. {reason}", at=at)
        if not claim.parcels and not claim.vertices:
            raise Refusal(f"No atlas has the {claim.area}. List the region's `channels`.", at=at)
    if not anatomy.placements:
        return []
    findings = _findings(inventory, anatomy, claims)
    for region, cause in findings.refusals.items():
        raise Refusal(cause, at=("study", "regions", region))
    study.regions += [Membership(*member) for member in findings.members]
    _write_shares(graph, inventory, findings)
    return findings.warnings


def _claims(graph: Graph, inventory: Inventory, anatomy: Anatomy) -> list[RegionClaim]:
    study, terms = inventory.study, inventory.terms.graph
    own_areas = anatomy.atlases[OWN_ATLAS].vertices if OWN_ATLAS in anatomy.atlases else {}
    claims = []
    for name in study.declared.get("regions", {}):
        node = thing(study.iri, KR.Region, name)
        area, side = graph.one(node, KR.brainArea), graph.one(node, KR.inHemisphere)
        if area or side:
            label = terms.one(area, RDFS.label, area) if area else None
            claims.append(
                RegionClaim(
                    name,
                    area=label,
                    parcels=as_parcels(parcels_of(terms, area)) if area and anatomy.placements else (),
                    vertices=own_areas.get(label or "", ()),
                    side=terms.one(side, SKOS.notation) if side else None,
                    channels=tuple(dict.fromkeys(m.channel for m in study.regions if m.region == name)),
                )
            )
    return claims


def _findings(inventory: Inventory, anatomy: Anatomy, claims: list[RegionClaim]) -> Findings:
    cache = inventory.sources.cache
    key = digest.of_data(["anatomy", environment().key, template_versions(), anatomy, claims])
    if cached := cache.get(key):
        return Findings(**cached[0])
    findings = examine(anatomy, claims)
    cache.put(key, vars(findings), [])
    return findings


def _write_shares(graph: Graph, inventory: Inventory, findings: Findings) -> None:
    study, terms = inventory.study, inventory.study.catalogue.graph
    vocabulary = Vocabulary(study.iri, [], study.catalogue)
    atlases = {terms.need(atlas, SKOS.notation): atlas for atlas in terms.instances(KR.Atlas)}
    atlases[OWN_ATLAS] = study.iri.child("atlas")
    channels = {name: study.iri.child("channel", name) for name in findings.centres}
    for name, (x, y, z) in findings.centres.items():
        graph.describe(channels[name], None, None, {KR.mniX: x, KR.mniY: y, KR.mniZ: z})
    for name, atlas, area, side, share in findings.shares:
        channel = channels[name]
        facts = {
            KR.inAtlas: atlases[atlas],
            KR.area: vocabulary.value("area", area),
            KR.hemisphere: vocabulary.value("hemisphere", side),
            KR.sensitivityShare: share,
        }
        node = channel.child("share", len(graph.all(channel, KR.sees)))
        graph.add(channel, KR.sees, graph.describe(node, None, None, facts))
