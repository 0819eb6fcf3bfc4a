"""The part of a methods section that the study's description gives: who, how and what was recorded."""

from collections import defaultdict
from typing import Any

from kr.interpretation.text import Part, Text, counted, joined, listed, quoted, say
from kr.runs.facts import Fact, shown, stated
from kr.runs.recorded import RecordedRun
from kr.syntax.records import in_order, read_entries
from kr.terms import IRI, KR, RDF, RDFS


def span(run: RecordedRun, nodes: list[IRI], term: IRI) -> Text:
    """The value that the nodes share, or the least and the greatest."""
    facts = [each for node in nodes if (each := stated(run.description, node, term))]
    facts = sorted((each for each in facts if isinstance(each.value, int | float)), key=lambda each: each.value)
    return joined({each.text: each for each in facts[:1] + facts[-1:]}.values(), " to ")


def _things(run: RecordedRun, term: IRI) -> list[IRI]:
    return in_order(run.description, run.description.all(run.study_iri, term))


def _count(run: RecordedRun, term: IRI, noun: str) -> Text:
    return counted(run.description.all(run.study_iri, term), run.study_iri, term, noun)


def selection(where: dict[str, Any]) -> Text:
    def clause(values: Any) -> Text:
        return say("not {}", clause(values["not"])) if isinstance(values, dict) else listed(map(str, values), "or")

    return joined((say("{} {}", column, clause(values)) for column, values in where.items()), ", ")


def participants(run: RecordedRun) -> Text:
    graph, people = run.description, _things(run, KR.hasParticipant)
    if not people:
        return say("The data were the study's tables: {}.", listed(run.declared.get("tables", ())))
    groups: dict[str, dict[str, list[IRI]]] = defaultdict(lambda: defaultdict(list))
    terms = {}
    for name in dict.fromkeys([*run.declared.get("factors", ()), "sex", "gender", "handedness"]):
        terms[name] = run.vocabulary.property(name)
        for person in people:
            if isinstance(level := graph.one(person, terms[name]), str):
                groups[name][level].append(person)
    splits = [
        say(
            "By {}: {}.",
            name,
            listed(
                say(
                    "{} {}",
                    counted(own, run.study_iri, terms[name]),
                    run.label(level) if isinstance(level, IRI) else level,
                )
                for level, own in sorted(levels.items())
            ),
        )
        for name, levels in groups.items()
    ]
    ages = span(run, people, run.vocabulary.property("age"))
    opening = say(
        "The study describes {}{}, before exclusions.",
        _count(run, KR.hasParticipant, "participant"),
        ages and say(", aged {}", ages),
    )
    return joined([opening, *splits])


def _factor(run: RecordedRun, name: str, factor: dict[str, Any]) -> Text:
    about: list[Part] = [factor.get("role"), factor.get("varies") and say("{} participants", factor["varies"])]
    about += [say(key if factor[key] else f"not {key}") for key in ("randomised", "counterbalanced") if key in factor]
    levels = say(": {}", joined(map(str, factor["levels"]), ", ")) if factor.get("levels") else None
    return say("{} ({}{})", name, joined(about, ", "), levels)


def _condition(run: RecordedRun, name: str, condition: dict[str, Any]) -> Text:
    duration = stated(run.description, run.named(KR.Condition, name), KR.durationS)
    role = condition.get("role", "interest")
    about = [
        say("marker {}", listed(condition["marker"], "or")) if condition.get("marker") else None,
        selection(condition.get("where", {})),
        duration and say("{} s", duration),
        {"interest": None, "nuisance": say("modelled as nuisance"), "ignored": say("part of the baseline")}[role],
    ]
    return say("{} ({})", name, joined(about, ", "))


def _contrast(run: RecordedRun, node: IRI) -> Text:
    graph = run.description

    def weights(owner: IRI) -> Text:
        entries = in_order(graph, graph.all(owner, KR.entry))
        return joined((say("{} {}", graph.need(e, KR.key), _exact(run, e, RDF.value)) for e in entries), ", ")

    columns = (say("{}: {}", column, weights(owner)) for column, owner in read_entries(graph, node).items())
    return say("{} ({})", node.leaf, joined(columns, "; times "))


def _exact(run: RecordedRun, node: IRI, term: IRI) -> Fact:
    value = run.description.need(node, term)
    return Fact(str(value).removesuffix(".0"), value, node, term)


def _region(run: RecordedRun, name: str, region: dict[str, Any]) -> Text:
    channels = joined(region["channels"], ", ") if region.get("channels") else say("channels by participant")
    return say("{} ({})", name, joined([region.get("anatomy"), channels], ": "))


def design(run: RecordedRun) -> Text:
    declared, graph = run.declared, run.description
    kinds = sorted(
        run.label(kind)
        for kind in graph.all(run.study_iri, RDF.type)
        if kind not in (KR.Study, KR.OpticalStudy, KR.ShortChannelStudy)
    )
    lists = {
        "The study was {}.": [kind.removesuffix(" study") for kind in kinds],
        "The task was {}.": sorted(run.label(each) for each in graph.all(run.study_iri, KR.usesParadigm)),
        "The factors were {}.": [_factor(run, *each) for each in declared.get("factors", {}).items()],
        "The conditions were {}.": [_condition(run, *each) for each in declared.get("conditions", {}).items()],
        "The regions were {}.": [_region(run, *each) for each in declared.get("regions", {}).items()],
        "The contrasts had the weights {}.": [_contrast(run, each) for each in _things(run, KR.hasContrast)],
        "The assumed graph had the arrows {}.": [say("{} → {}", *edge) for edge in declared.get("causal_graph", ())],
        "Precautions: {}.": [str(each) for each in declared.get("mitigations", ())],
    }
    blinded = say("Blinding: {}.", str(declared["blinded"])) if "blinded" in declared else None
    return joined([*(say(template, listed(parts)) for template, parts in lists.items() if parts), blinded])  # type: ignore[arg-type]


def acquisition(run: RecordedRun) -> Text:
    graph, recordings = run.description, _things(run, KR.hasRecording)
    if not recordings:
        return Text()
    devices = listed(sorted(run.label(each) for each in graph.all(run.study_iri, KR.usesDevice)))
    rate = span(run, recordings, KR.samplingRate)
    nm = {
        value: Fact(shown(value), value, each, KR.wavelength)
        for each in recordings
        for value in graph.all(each, KR.wavelength)
    }
    said = [
        say(
            "The data were {}{}{}{}.",
            _count(run, KR.hasRecording, "fNIRS recording"),
            devices and say(" from {}", devices),
            rate and say(", sampled at {} Hz", rate),
            say(", at wavelengths of {} nm", listed(nm[each] for each in sorted(nm))) if nm else None,
        )
    ]
    channels = graph.all(run.study_iri, KR.hasChannel)
    short = [each for each in channels if KR.ShortChannel in graph.all(each, RDF.type)]
    parts = [
        joined(
            [
                counted(own, run.study_iri, KR.hasChannel, noun),
                (mm := span(run, own, KR.separationMm)) and say("({} mm)", mm),
            ]
        )
        for noun, own in (("long channel", [each for each in channels if each not in short]), ("short channel", short))
        if own
    ]
    if parts:
        said.append(say("The probe had {}.", listed(parts)))
    if corrections := run.declared.get("corrections"):
        text = ", ".join(f"{key} = {value}" for key, value in corrections.items())
        fact = Fact(text, graph.one(run.study_iri, KR.corrections), run.study_iri, KR.corrections)
        said.append(say("The files were read with these corrections: {}.", fact))
    return joined(said)


def hypotheses(run: RecordedRun) -> Text:
    said = []
    for node in _things(run, KR.hasHypothesis):
        name = run.description.need(node, RDFS.label)
        given = run.declared["hypotheses"][name]
        about = [
            selection(given.get("where", {})),
            say("by {}", given["factor"]) if given.get("factor") else None,
            joined(map(str, given.get("levels", ())), " against "),
            say("against {}", given["against"]) if given.get("against") else None,
        ]
        expects = say("a difference" if given["expect"] == "different" else "a {} result", given["expect"])
        claim = joined(quoted(run.description, node, KR.claim))
        where = joined(about, ", ")
        said.append(
            say(
                "Hypothesis {} expected {}{}{}",
                name,
                expects,
                where and say(" for {}", where),
                say(": “{}”", claim) if claim else say("."),
            )
        )
    return joined(said)
