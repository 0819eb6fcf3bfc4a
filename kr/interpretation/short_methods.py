"""The methods section that an author would write: what was done, with only the settings that acted."""

from collections import defaultdict

from kr.interpretation import anatomy_text, study_section
from kr.interpretation.flow_text import participant_flow
from kr.interpretation.marks import marks_made
from kr.interpretation.methods import Methods, cited_in, multiverse_choices
from kr.interpretation.step_text import what_it_did
from kr.interpretation.text import Text, counted, joined, listed, quoted, say
from kr.interpretation.threats import broken_rules
from kr.runs.facts import stated
from kr.runs.recorded import RecordedRun, Stage
from kr.terms import IRI, KR, RDFS

_MOST_REASONS, _MOST_REGIONS = 3, 3


def _conditions(run: RecordedRun) -> Text:
    names = []
    for name, condition in run.declared.get("conditions", {}).items():
        duration = stated(run.description, run.named(KR.Condition, name), KR.durationS)
        is_nuisance = condition.get("role") == "nuisance"
        details = joined([duration and say("{} s", duration), say("nuisance") if is_nuisance else None], ", ")
        if condition.get("role") != "ignored":
            names.append(joined([name, details and say("({})", details)]))
    return say("The conditions were {}." if names[1:] else "The condition was {}.", listed(names)) if names else Text()


def _steps(stages: list[Stage]) -> Text:
    """Steps that did the same, as those of several hypotheses may, are told once."""
    return joined({str(text): text for text in map(what_it_did, stages)}.values())


def _parts_left_out(run: RecordedRun) -> Text:
    """Counts all that the flow of participants does not: channels, trials, and people whom only some results lack."""
    said, has_flow = [], bool(participant_flow(run))
    for stage in run.primary:
        by_sort: dict[str, dict[str, IRI]] = defaultdict(dict)
        for exclusion in (exclusion for exclusion in run.left_out if exclusion.stage == stage.iri):
            is_whole = "recording" in exclusion.keys or set(exclusion.keys) == {"participant"}
            if has_flow and is_whole and exclusion.what in ("recording", "participant"):
                continue
            person = exclusion.keys.get("participant") if exclusion.what == "participant" else None
            by_sort[exclusion.what].setdefault(person or exclusion.iri, exclusion.iri)
        counts = [
            joined(
                [
                    counted(list(nodes.values()), stage.iri, KR.excluded, sort),
                    say("from some or all of its results") if sort == "participant" else None,
                ]
            )
            for sort, nodes in sorted(by_sort.items())
        ]
        if counts:
            by = say("step {} ({})", stage.name, stage.label) if stage.inputs else say("reading the data")
            said.append(say("{} left out {}", by, listed(counts)))
    return say("In all, {}.", joined(said, "; ")) if said else Text()


def _stated_reasons(run: RecordedRun) -> Text:
    """Why the study file excludes what it does. Many reasons are left to the full account."""
    graph = run.description
    rules = graph.one(run.study_iri, KR.exclude)
    facts = (fact for rule in (graph.members(rules) if rules else ()) for fact in quoted(graph, rule, KR.reason))
    reasons = list({fact.text: fact for fact in facts}.values())
    if not 0 < len(reasons) <= _MOST_REASONS:
        return Text()
    return say("The study's own exclusions were for this: {}", joined(say("“{}”", reason) for reason in reasons))


def _software(run: RecordedRun) -> Text:
    graph = run.graph
    packages = {node.leaf: node for node in graph.all(run.record.environment, KR.hasPackage)}
    version = stated(graph, packages["fnirs-kr"], KR.version) if "fnirs-kr" in packages else None
    return say(
        "The analysis used {} (run {}). The supplementary table lists every setting.",
        joined([say("kr"), version]),
        stated(graph, run.iri, RDFS.label),
    )


def short_methods(run: RecordedRun) -> Methods:
    """Of the primary universe. It has no list of references, but knows the works that it cites."""
    stages = [stage for stage in run.primary if stage.inputs]
    exclusions = joined([marks_made(run), participant_flow(run), _parts_left_out(run), _stated_reasons(run)])
    analysis = _steps([stage for stage in stages if not stage.is_a(KR.SignalStep)])
    topics = {
        "Participants": [joined([study_section.participants(run), _conditions(run)])],
        "Acquisition": [joined([study_section.acquisition(run), anatomy_text.placement(run, _MOST_REGIONS)])],
        "Processing": [_steps([stage for stage in stages if stage.is_a(KR.SignalStep)])],
        "Analysis": [joined([analysis, multiverse_choices(run), broken_rules(run, stages)])],
        "Exclusions": [exclusions or say("Nothing was excluded.")],
        "Software": [_software(run)],
    }
    return Methods(topics, cited_in(text for texts in topics.values() for text in texts))
