"""Says how a probe was placed, and which brain areas lie under a channel, a region or the whole probe."""

from collections import Counter
from collections.abc import Iterable

from kr.interpretation.study_section import span
from kr.interpretation.text import Text, counted, joined, listed, say
from kr.runs.facts import Fact, stated
from kr.runs.recorded import RecordedRun
from kr.runs.results import Result
from kr.terms import DCTERMS, IRI, KR, SKOS

_MOST_OF_IT = 0.7
_MOST_AREAS = 4


def _areas_under(run: RecordedRun, channels: Iterable[IRI]) -> Text:
    """The gyri that hold most of these channels' sensitivity, the largest share first."""
    graph, shares = run.description, Counter[tuple[IRI, IRI]]()
    for seen in (seen for channel in channels for seen in graph.all(channel, KR.sees)):
        if graph.one(seen, KR.inAtlas) == KR.GyralAtlas:
            shares[graph.need(seen, KR.area), graph.need(seen, KR.hemisphere)] += graph.need(seen, KR.sensitivityShare)
    sides: dict[IRI, list[str]] = {}
    named = 0.0
    for (area, side), share in shares.most_common():
        if named >= _MOST_OF_IT * shares.total() or (area not in sides and len(sides) == _MOST_AREAS):
            break
        sides.setdefault(area, []).append(run.ontology.need(side, SKOS.notation))
        named += share
    return listed(say("the {} {}", " and ".join(sorted(both)), run.label(area)) for area, both in sides.items())


def _channels_of(run: RecordedRun, region: str) -> list[IRI]:
    """Where a study has no regions, each channel is its own."""
    return run.description.all(run.named(KR.Region, region), KR.hasChannel) or [run.named(KR.Channel, region)]


def whereabouts(result: Result) -> Text:
    """Empty unless the result is of one channel or region of a placed probe."""
    run, keys = result.stage.run, result.keys
    name = keys.get("channel") or keys.get("region")
    if not name or "channel_2" in keys or "region_2" in keys:
        return Text()
    areas = _areas_under(run, [run.named(KR.Channel, name)] if "channel" in keys else _channels_of(run, name))
    return areas and say("On an adult template, {} lies mostly over {}.", name, areas)


def atlas_citations(run: RecordedRun) -> list[Fact]:
    """Of the gyral atlas, and of any other that a step averaged by. There are none if no probe is placed."""
    if not run.description.instances(KR.Placement):
        return []
    used = {fact.value for stage in run.primary if (fact := stage.setting(KR.atlasName))}
    atlases = [atlas for atlas in run.ontology.instances(KR.Atlas) if run.ontology.one(atlas, SKOS.notation) in used]
    facts = (
        stated(run.ontology, atlas, DCTERMS.bibliographicCitation) for atlas in dict.fromkeys([KR.GyralAtlas, *atlases])
    )
    return [fact for fact in facts if fact]


def placement(run: RecordedRun, most_regions: int | None = None) -> Text:
    """For a methods section. With more than `most_regions`, it names the areas under the whole probe instead."""
    graph, placements = run.description, run.description.instances(KR.Placement)
    if not placements:
        return Text()
    methods = sorted({run.label(graph.need(node, KR.placedBy)) for node in placements})
    fit = span(run, placements, KR.fitMm)
    recordings = graph.all(run.study_iri, KR.hasRecording)
    unplaced = [recording for recording in recordings if graph.one(recording, KR.unplacedBecause)]
    whole = _areas_under(run, graph.all(run.study_iri, KR.hasChannel))
    names = list(run.declared.get("regions", ()))
    if most_regions is not None and len(names) > most_regions:
        names = []
    regions = ((name, _areas_under(run, _channels_of(run, name))) for name in names)
    return joined(
        [
            say(
                "The probe was placed on an adult template head by {}{}, and the cortex was labelled from an atlas ({}) "
                "with an approximate model of light.",
                listed(methods, "or"),
                fit and say(" (error {} mm)", fit),
                joined(atlas_citations(run), "; "),
            ),
            say("It could not be placed in {}.", counted(unplaced, run.study_iri, KR.hasRecording, "recording"))
            if unplaced
            else None,
            joined(say("The region {} lay mostly over {}.", name, areas) for name, areas in regions if areas)
            or (whole and say("It lay mostly over {}.", whole)),
        ]
    )
