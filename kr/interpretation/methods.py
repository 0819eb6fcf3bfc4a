"""The full account of a run's methods: every step with every parameter, every exclusion, and every version."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kr.interpretation import anatomy_text, study_section
from kr.interpretation.flow_text import participant_flow
from kr.interpretation.marks import marks_made
from kr.interpretation.references import bibtex, reference, works
from kr.interpretation.robustness import standing
from kr.interpretation.settings import idle_settings
from kr.interpretation.text import Part, Text, counted, joined, listed, quoted, say
from kr.interpretation.threats import broken_rules, left_out
from kr.interpretation.wording import glossary_entry, in_words
from kr.runs.exclusions import Exclusion
from kr.runs.facts import Fact, stated
from kr.runs.recorded import RecordedRun, Stage
from kr.terms import DCTERMS, IRI, KR, PROV, RDF, RDFS, SKOS
from kr.values.selection import excludes_span

# Notes that only repeat a test's parameters in words.
_RESTATED = ("null_hypothesis", "alternative_hypothesis", "sidedness")


@dataclass
class Methods:
    """Paragraphs by their headings, and the works that they cite."""

    topics: dict[str, list[Text]]
    cited: dict[str, Fact]

    def __str__(self) -> str:
        return "\n\n".join(
            f"{topic}. {text}" if not index else str(text)
            for topic, texts in self.topics.items()
            for index, text in enumerate(filter(None, texts))
        )

    @property
    def bibtex(self) -> str:
        return "\n\n".join(map(bibtex, self.cited))

    @property
    def references(self) -> list[Text]:
        return [reference(work, fact) for work, fact in self.cited.items()]

    def traced(self) -> dict[str, Any]:
        """As plain data, with the source of each number."""
        paragraphs = [
            {"topic": topic} | text.traced() for topic, texts in self.topics.items() for text in texts if text
        ]
        return {"paragraphs": paragraphs, "bibtex": self.bibtex}


def _definition(stage: Stage) -> Fact | None:
    """The step's definition, as a clause that can follow a colon."""
    if not (fact := stated(stage.run.ontology, stage.kind, SKOS.definition)):
        return None
    first, space, rest = fact.text.partition(" ")
    if first.istitle():  # An acronym or a name such as Welch's keeps its capitals.
        first = f"it {first.lower()}" if first.endswith("s") else first.lower()
    return Fact(first + space + rest, fact.value, fact.iri, fact.property)


def _parameters(stage: Stage, differing_from: Stage | None = None) -> list[Text]:
    """Each parameter as "name = value": all that are set, or only those that differ from another stage's."""
    run, graph = stage.run, stage.run.graph
    settings, idle = stage.parameters, idle_settings(stage)
    usual = differing_from.parameters if differing_from else {}
    said = []
    for node in sorted(graph.all(stage.step, KR.hasParameter), key=lambda parameter: parameter.leaf):
        name, term = graph.need(node, KR.name), graph.need(node, KR.property)
        value, unit, _ = settings[name]
        if value is None or (name in usual and usual[name].value == value):
            continue
        fact = Fact(value, graph.one(stage.step, term), stage.step, term)
        entry = glossary_entry(run, name, value)
        meaning = entry and say(
            " ({})",
            joined([in_words(run, name, value), stated(run.ontology, entry, DCTERMS.bibliographicCitation)], "; "),
        )
        said.append(say("{} = {}{}", name, joined([fact, unit]), say(" (no effect here)") if name in idle else meaning))
    order = list(run.catalogue.shape(stage.kind).fields)
    return sorted(said, key=lambda text: order.index(text.pieces[0]) if text.pieces[0] in order else len(order))


def _notes(stage: Stage) -> Text:
    """What the step settled as it ran, where the parameters do not already say so."""
    graph, said = stage.run.graph, []
    for name, notes in stage.notes.items():
        by_value: dict[Any, list[IRI]] = defaultdict(list)
        for note in notes:
            by_value[graph.one(note, RDF.value)].append(note)
        if name.startswith(_RESTATED) or list(by_value) in ([stage.given.get(name)], [""]):
            continue
        firsts = [
            (stated(graph, by_value[value][0], RDF.value), by_value[value])
            for value in sorted(by_value, key=lambda v: (isinstance(v, str), v))
        ]
        if len(firsts) == 1:
            values = joined([firsts[0][0]])
        elif all(isinstance(value, int | float) for value in by_value):
            values = say("{} to {}", firsts[0][0], firsts[-1][0])
        else:
            values = listed(
                say("{} in {}", fact, counted(nodes, stage.iri, KR.hasNote, "recording")) for fact, nodes in firsts
            )
        is_grouping = name == stage.type.parameter(KR.SplitRole)
        said.append(say("{} = {}", say("grouping") if is_grouping else name.replace("_", " "), values))
    return say("It recorded {}.", joined(said, "; ")) if said else Text()


def _input_name(source: Stage, output: str) -> Text:
    if source.is_source:
        return (
            say("the recordings") if source.per_recording else say("the table {}", source.name.removeprefix("study."))
        )
    is_main = output == "signal" or not source.main or output == source.main.name
    return say("the output of {}", source.name if is_main else f"{source.name}.{output}")


def multiverse_choices(run: RecordedRun) -> Text:
    """What was varied. Empty if only one analysis ran."""
    graph, universes = run.graph, run.record.universes
    if len(universes) == 1:
        return Text()
    options: dict[str, dict[str, Fact | None]] = defaultdict(dict)
    for choice in (node for universe in universes for node in graph.all(universe, KR.hasChoice)):
        options[graph.need(choice, KR.name)][graph.need(choice, KR.option)] = stated(graph, choice, KR.option)
    choices = listed(
        say("{} ({})", question, listed(answers.values(), "or"))
        for question, answers in sorted(options.items())
        if len(answers) > 1
    )
    sample = stated(graph, graph.need(run.iri, KR.plan), KR.sample)
    return say(
        "The steps above are the primary one of {}, made by varying {}.{}",
        counted(universes, run.iri, KR.run, "universe"),
        choices,
        sample and say(" At most {} were drawn with the seed from all the combinations.", sample),
    )


def cited_in(texts: Iterable[Text]) -> dict[str, Fact]:
    """The works that these texts cite, by name."""
    facts = (piece for text in texts for piece in text.pieces if isinstance(piece, Fact))
    citations = [fact for fact in facts if fact.property == DCTERMS.bibliographicCitation]
    return dict(sorted({work: fact for fact in citations for work in works(fact.text)}.items()))


class _Writer:
    """Writes the paragraphs about one run, and collects the works that they cite."""

    def __init__(self, run: RecordedRun) -> None:
        self.run, self.graph = run, run.graph
        self.cited: dict[str, Fact] = {}

    def _cite(self, stage: Stage) -> Text:
        ontology = self.run.ontology
        owners = [stage.kind, *(glossary_entry(self.run, key, value) for key, value in stage.given.items())]
        facts = [fact for owner in owners if owner and (fact := stated(ontology, owner, DCTERMS.bibliographicCitation))]
        self.cited |= {work: fact for fact in facts for work in works(fact.text)}
        return say(" ({})", facts[0]) if facts and facts[0].iri == stage.kind else Text()

    def step(self, stage: Stage) -> Text:
        sources = [_input_name(source, name) for source, name in stage.inputs]
        definition, settings = _definition(stage), joined(_parameters(stage), ", ")
        opening = say("Step {}, {}{}, took {}", stage.name, stage.label, self._cite(stage), listed(sources))
        return joined(
            [
                say("{}: {}", opening, definition) if definition else say("{}.", opening),
                joined(quoted(self.graph, stage.step, KR.because)),
                settings and say("Its settings were {}.", settings),
                _notes(stage),
            ]
        )

    def multiverse(self) -> list[Text]:
        run, opening = self.run, multiverse_choices(self.run)
        if not opening:
            return []
        primary = {stage.name: stage for stage in run.primary}
        others = {stage.step: stage for stage in run.stages if stage.inputs}
        said = []
        for stage in others.values():
            if (usual := primary.get(stage.name)) is None or usual.kind != stage.kind:
                said.append(say("In other universes: {}", self.step(stage)))
        changed: dict[str, dict[str, Text]] = defaultdict(dict)
        for stage in others.values():
            if (usual := primary.get(stage.name)) and usual.kind == stage.kind:
                self._cite(stage)
                changed[stage.name] |= {str(setting): setting for setting in _parameters(stage, usual)}
        varied = [
            say("Step {} also ran with {}.", name, listed(texts.values())) for name, texts in changed.items() if texts
        ]
        rest = [stage for stage in others.values() if stage.step not in {usual.step for usual in run.primary}]
        broken = broken_rules(run, rest)
        said = [*{str(text): text for text in said}.values(), broken and say("In other universes: {}", broken)]
        return [joined([opening, *varied, left_out(run)]), *said]

    def exclusions(self) -> list[Text]:
        run, graph = self.run, self.graph
        order = {stage.iri: index for index, stage in enumerate(run.primary)}
        groups: dict[tuple[int, str, str, str], list[Exclusion]] = defaultdict(list)
        for exclusion in sorted(run.left_out, key=lambda exclusion: exclusion.iri):
            limit = str(exclusion.threshold)
            groups[order[exclusion.stage], exclusion.what, exclusion.reason or "", limit].append(exclusion)
        said = [marked] if (marked := marks_made(run)) else []
        if rules := run.description.one(run.study_iri, KR.exclude):
            for node, rule in zip(run.description.members(rules), run.declared["exclude"], strict=True):
                reason = joined(quoted(run.description, node, KR.reason))
                template = f"The study file excludes {'a span of ' if excludes_span(rule) else ''}{{}}: {{}}"
                said.append(say(template, study_section.selection(rule["where"]), reason))
        for (index, what, *_), alike in sorted(groups.items()):
            # Someone who is left out of several recordings or tests is still one participant.
            people = {exclusion.keys.get("participant", exclusion.iri): exclusion.iri for exclusion in alike}
            nodes = list(people.values()) if what == "participant" else [exclusion.iri for exclusion in alike]
            stage, threshold = run.primary[index], stated(graph, nodes[0], KR.threshold)
            said.append(
                say(
                    "{} excluded {}{}: {}. Reason: {}",
                    say("Step {}" if stage.inputs else "Reading the data", stage.name),
                    counted(nodes, stage.iri, KR.excluded, what),
                    threshold and say(" at the threshold {}", threshold),
                    joined(map(self._excluded, alike), "; "),
                    joined(quoted(graph, nodes[0], KR.reason)),
                )
            )
        return [participant_flow(run), *said] if said else [say("Nothing was excluded.")]

    def _excluded(self, exclusion: Exclusion) -> Text:
        """Which thing was left out, and the value that failed the rule."""
        parts: list[Part] = []
        for name, cell in exclusion.keys.items():
            if name in ("participant", "session", "task", "run") and "recording" in exclusion.keys:
                continue
            if name in ("recording", "participant", "channel"):
                parts.append(cell)
            elif name == "from_s" and "to_s" not in exclusion.keys:
                parts.append(say("at {} s", stated(self.graph, exclusion.iri, KR.fromS)))
            elif name == "from_s":
                ends = (stated(self.graph, exclusion.iri, end) for end in (KR.fromS, KR.toS))
                parts.append(say("from {} to {} s", *ends))
            elif name == "onset_s":
                parts.append(say("at {} s", stated(self.graph, exclusion.iri, KR.onsetS)))
            elif name not in ("to_s", "trial_in_condition"):
                number = stated(self.graph, exclusion.iri, self.run.catalogue.columns[name].property)
                parts.append(say("{} {}", name, cell if isinstance(cell, str) else number))
        observed = stated(self.graph, exclusion.iri, KR.observed)
        return joined([joined(parts, ", ") or say("one"), observed and say("({})", observed)])

    def remarks(self, term: IRI, template: str) -> Text:
        """Each distinct warning or repair of the primary universe."""
        said = []
        for stage in self.run.primary:
            by_text: dict[str, list[Fact]] = defaultdict(list)
            for fact in (fact for node in sorted(stage.executions) for fact in quoted(self.graph, node, term)):
                by_text[fact.text].append(fact)
            for facts in by_text.values():
                nodes = [fact.iri for fact in facts]
                where = counted(nodes, stage.iri, term, "recording") if nodes[1:] else nodes[0].leaf
                said.append(say(template, stage.name, None if where == "table" else say(" ({})", where), facts[0]))
        return joined(said)

    def software(self) -> Text:
        run, graph, agent = self.run, self.graph, self.run.record.environment
        packages = {node.leaf: stated(graph, node, KR.version) for node in sorted(graph.all(agent, KR.hasPackage))}
        return say(
            "The analysis {} ran on {} with kr {} on {}, with {}. Its seed was {}. The run is {}, its code has the digest "
            "{}, and the study's description the version {}; `kr reproduce {}` repeats it from that record.",
            graph.need(run.iri, KR.analysis),
            stated(graph, run.iri, PROV.endedAtTime),
            packages.pop("fnirs-kr", None),
            stated(graph, agent, KR.platform),
            listed(say("{} {}", name, version) for name, version in packages.items()),
            stated(graph, graph.need(run.iri, KR.plan), KR.seed),
            stated(graph, run.iri, RDFS.label),
            stated(graph, agent, KR.codeDigest),
            graph.need(run.iri, KR.studyVersion).leaf,
            run.id,
        )


def methods(run: RecordedRun) -> Methods:
    """The methods section of the primary universe, with what the others change."""
    writer = _Writer(run)
    writer.cited |= {work: fact for fact in anatomy_text.atlas_citations(run) for work in works(fact.text)}
    stages = [stage for stage in run.primary if stage.inputs]
    topics = {
        "Participants": [study_section.participants(run)],
        "Design": [study_section.design(run)],
        "Acquisition": [joined([study_section.acquisition(run), anatomy_text.placement(run)])],
        "Hypotheses": [joined([study_section.hypotheses(run), standing(run, run.iri) if run.evidence else None])],
        "Processing of each recording": [writer.step(stage) for stage in stages if stage.is_a(KR.SignalStep)],
        "Analysis": [writer.step(stage) for stage in stages if not stage.is_a(KR.SignalStep)],
        "Multiverse": writer.multiverse(),
        "Exclusions": writer.exclusions(),
        "Repairs": [writer.remarks(KR.repair, "Step {}{}: {}")],
        "Warnings": [
            joined(quoted(run.graph, run.iri, KR.warning)),
            broken_rules(run, stages),
            writer.remarks(KR.warning, "Step {}{}: {}"),
        ],
        "Software": [writer.software()],
    }
    cited = dict(sorted(writer.cited.items()))
    return Methods(topics | {"References": [reference(work, fact) for work, fact in cited.items()]}, cited)
