"""The part of a methods section that the study's description gives: who, how and what was recorded."""

from collections import defaultdict
from typing import Any

from kr.interpretation.text import Part, Text, counted, joined, level_name, listed, quoted, say
from kr.planning.hypothesis import Hypothesis
from kr.runs.facts import Fact, shown, stated
from kr.runs.recorded import RecordedRun
from kr.syntax.records import in_order, read_entries
from kr.terms import IRI, KR, RDF
from kr.values.selection import range_phrase


def span(run: RecordedRun, nodes: list[IRI], term: IRI) -> Text:
    """The value that the nodes share, or the least and the greatest."""
    facts = (stated(run.description, node, term) for node in nodes)
    numbers = sorted(
        (fact for fact in facts if fact and isinstance(fact.value, int | float)), key=lambda fact: fact.value
    )
    return joined({fact.text: fact for fact in numbers[:1] + numbers[-1:]}.values(), " to ")


def _things(run: RecordedRun, term: IRI) -> list[IRI]:
    return in_order(run.description, run.description.all(run.study_iri, term))


def _count(run: RecordedRun, term: IRI, noun: str) -> Text:
    return counted(run.description.all(run.study_iri, term), run.study_iri, term, noun)


def selection(where: dict[str, Any]) -> Text:
    """A `where` in words, such as "region left, chromophore hbo or hbr"."""

    def clause(values: Any) -> Text:
        if isinstance(values, dict):
            ruled_out = say("not {}", clause(values["not"])) if "not" in values else None
            return listed([range_phrase(values), ruled_out])
        return listed((level_name(str(value)) for value in ([values] if isinstance(values, str) else values)), "or")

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
                    counted(members, run.study_iri, terms[name]),
                    run.label(level) if isinstance(level, IRI) else level_name(level),
                )
                for level, members in sorted(levels.items())
            ),
        )
        for name, levels in groups.items()
    ]
    ages = span(run, people, KR.age)
    opening = say(
        "The study describes {}{}, before exclusions.",
        _count(run, KR.hasParticipant, "participant"),
        ages and say(", aged {}", ages),
    )
    recorded = sorted({run.named(KR.Participant, entry.keys["participant"]) for entry in run.described.recordings})
    some = say("Of them, {} had recordings.", counted(recorded, run.study_iri, KR.hasParticipant))
    return joined([opening, some if 0 < len(recorded) < len(people) else None, *splits])


def _factor(run: RecordedRun, name: str, factor: dict[str, Any]) -> Text:
    about: list[Part] = [factor.get("role"), factor.get("varies") and say("{} participants", factor["varies"])]
    about += [say(key if factor[key] else f"not {key}") for key in ("randomised", "counterbalanced") if key in factor]
    levels = say(": {}", joined(map(level_name, factor["levels"]), ", ")) if factor.get("levels") else None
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
    details = joined(about, ", ")
    return say("{} ({})", name, details) if details else say("{}", name)


def _contrast(run: RecordedRun, node: IRI) -> Text:
    graph = run.description

    def weights(owner: IRI) -> Text:
        entries = in_order(graph, graph.all(owner, KR.entry))
        return joined(
            (say("{} {}", level_name(graph.need(entry, KR.key)), _exact(run, entry, RDF.value)) for entry in entries),
            ", ",
        )

    columns = (say("{}: {}", column, weights(owner)) for column, owner in read_entries(graph, node).items())
    return say("{} ({})", node.leaf, joined(columns, "; times "))


def _exact(run: RecordedRun, node: IRI, term: IRI) -> Fact:
    value = run.description.need(node, term)
    return Fact(str(value).removesuffix(".0"), value, node, term)


def _region(run: RecordedRun, name: str, region: dict[str, Any]) -> Text:
    chosen = "channels by participant" if region.get("channels_from") else "the channels that see it, by sensitivity"
    channels = joined(region["channels"], ", ") if region.get("channels") else say(chosen)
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
        "The task was {}.": sorted(run.label(task) for task in graph.all(run.study_iri, KR.usesParadigm)),
        "The factors were {}.": [_factor(run, *entry) for entry in declared.get("factors", {}).items()],
        "The conditions were {}.": [_condition(run, *entry) for entry in declared.get("conditions", {}).items()],
        "The regions were {}.": [_region(run, *entry) for entry in declared.get("regions", {}).items()],
        "The contrasts had the weights {}.": [_contrast(run, node) for node in _things(run, KR.hasContrast)],
        "The assumed graph had the arrows {}.": [say("{} → {}", *edge) for edge in declared.get("causal_graph", ())],
        "Precautions: {}.": [str(precaution) for precaution in declared.get("mitigations", ())],
    }
    blinded = say("Blinding: {}.", str(declared["blinded"])) if "blinded" in declared else None
    return joined([*(say(template, listed(parts)) for template, parts in lists.items() if parts), blinded])  # type: ignore[arg-type]


def acquisition(run: RecordedRun) -> Text:
    graph, recordings = run.description, _things(run, KR.hasRecording)
    if not recordings:
        return Text()
    devices = listed(sorted(run.label(device) for device in graph.all(run.study_iri, KR.usesDevice)))
    rate = span(run, recordings, KR.samplingRate)
    wavelengths = {
        nm: Fact(shown(nm), nm, recording, KR.wavelength)
        for recording in recordings
        for nm in graph.all(recording, KR.wavelength)
    }
    said = [
        say(
            "The data were {}{}{}{}.",
            _count(run, KR.hasRecording, "fNIRS recording"),
            devices and say(" from {}", devices),
            rate and say(", sampled at {} Hz", rate),
            say(", at wavelengths of {} nm", listed(wavelengths[nm] for nm in sorted(wavelengths)))
            if wavelengths
            else None,
        )
    ]
    channels = graph.all(run.study_iri, KR.hasChannel)
    short = [channel for channel in channels if KR.ShortChannel in graph.all(channel, RDF.type)]
    long = [channel for channel in channels if channel not in short]
    parts = []
    for noun, members in (("long channel", long), ("short channel", short)):
        if members:
            separations = span(run, members, KR.separationMm)
            count = counted(members, run.study_iri, KR.hasChannel, noun)
            parts.append(joined([count, separations and say("({} mm)", separations)]))
    if parts:
        said.append(say("The probe had {}.", listed(parts)))
    if corrections := run.declared.get("corrections"):
        text = ", ".join(f"{key} = {value}" for key, value in corrections.items())
        fact = Fact(text, graph.one(run.study_iri, KR.corrections), run.study_iri, KR.corrections)
        said.append(say("The files were read with these corrections: {}.", fact))
    return joined(said)


def expectation(hypothesis: Hypothesis) -> Text:
    """Such as "a positive result in score by arm (treated against control) for region left"."""
    levels = joined(map(level_name, hypothesis.levels), " against ")
    result = say("a {} result", hypothesis.expect) if hypothesis.direction else say("a difference in either direction")
    parts = [
        result,
        hypothesis.value and say("in {}", hypothesis.value),
        hypothesis.factor and say("by {}", hypothesis.factor),
        levels and say("({})", levels),
        hypothesis.against and say("against {}", hypothesis.against),
        say("for {}", selection(hypothesis.where)) if hypothesis.where else None,
    ]
    return joined(parts)


def hypotheses(run: RecordedRun) -> Text:
    said = []
    for name, hypothesis in run.described.hypotheses.items():
        claim = joined(quoted(run.description, run.named(KR.Hypothesis, name), KR.claim))
        ending = say(": “{}”", claim) if claim else say(".")
        said.append(say("Hypothesis {} expected {}{}", name, expectation(hypothesis), ending))
    return joined(said)
