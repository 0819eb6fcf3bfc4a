"""Links a description to the terms that it names, classifies the study, and lists the threats that it faces."""

from typing import Any

from kr.annotation.cohorts import add_traits
from kr.annotation.credit import add_credit
from kr.annotation.holdings import add_short_channels, add_trial_counts
from kr.annotation.inventory import Inventory
from kr.errors import Place, Refusal
from kr.ontology.classification import Classifier
from kr.ontology.graph import Graph
from kr.ontology.lookup import folded
from kr.ontology.shapes import Field, Shape
from kr.syntax.records import thing
from kr.terms import DATA, IRI, KR, RDF, RDFS
from kr.values.missing import is_missing


def add_meaning(graph: Graph, inventory: Inventory) -> None:
    study = inventory.study
    _link(graph, inventory, study.iri, study.catalogue.shape(KR.Study), study.declared, ("study",))
    add_credit(graph, inventory)
    add_traits(graph, inventory)
    add_trial_counts(graph, inventory)
    _devices(graph, inventory)
    _modality(graph, inventory)
    _companion_signals(graph, inventory)
    _tasks(graph, inventory)
    _visits_and_series(graph, inventory)
    _model(graph, inventory)
    _classify(graph, inventory)
    add_short_channels(graph, inventory)
    _threats(graph, inventory)
    for triple in inventory.terms.local:
        graph.add(*triple)


def _link(graph: Graph, inventory: Inventory, node: IRI, shape: Shape, values: dict[str, Any], at: Place) -> None:
    for key, value in values.items():
        field = shape.fields[key]
        if field.keyed and field.record:
            for name, entry in value.items() if field.record.fields else ():
                _link(graph, inventory, thing(node, field.record.node, name), field.record, entry, (*at, key, name))
        elif predicate := shape.graph.one(field.node, KR.linkedBy):
            for text in [value] if isinstance(value, str) else value:
                graph.add(node, predicate, _term(graph, inventory, node, field, text, (*at, key)))


def _term(graph: Graph, inventory: Inventory, node: IRI, field: Field, text: str, at: Place) -> IRI:
    terms, kind = inventory.terms, field.graph.one(field.node, KR.valuesFrom)
    if field.graph.one(field.node, KR.openEnded):
        return terms.find_or_create(kind, text)
    first = text.replace("_", " ").partition(" ")[0]
    rest = text[len(first) + 1 :]  # as it was typed, for it may be an IRI
    if kind == KR.BrainArea and not terms.glossary(kind).find(text) and rest:
        side = terms.glossary(KR.Hemisphere).find(first)
        if side and graph.one(node, KR.inHemisphere, side) != side:
            raise Refusal(f"'{text}' contradicts the region's `hemisphere`.", at=at)
        graph.add(node, KR.inHemisphere, side)
        text = rest if side else text
    return terms.require(kind, text, at)


def _devices(graph: Graph, inventory: Inventory) -> None:
    """The study file's device wins over the sidecars'."""
    study, terms = inventory.study, inventory.terms
    stated = graph.all(study.iri, KR.usesDevice)
    for recording in study.recordings:
        acquisition = inventory.acquisitions.get(recording.name)
        device = stated[0] if len(stated) == 1 else None
        if acquisition and (acquisition.model or acquisition.manufacturer) and not device:
            name = f"{acquisition.manufacturer} {acquisition.model}".strip()
            device = terms.glossary(KR.Device).find(acquisition.model) or terms.find_or_create(KR.Device, name)
            if (
                device in terms.local.facts
                and acquisition.manufacturer
                and not terms.local.one(device, KR.manufacturer)
            ):
                terms.local.add(device, KR.manufacturer, acquisition.manufacturer)
        graph.add(recording.iri, KR.usesDevice, device)
        graph.add(study.iri, KR.usesDevice, device)


def _modality(graph: Graph, inventory: Inventory) -> None:
    """The study file's optical modality, which its device must allow; or else the sidecars', or else the device's."""
    study, terms = inventory.study, inventory.terms
    device_modalities = {
        kind for device in graph.all(study.iri, KR.usesDevice) for kind in terms.graph.all(device, KR.hasModality)
    }
    stated_modality = graph.one(study.iri, KR.hasModality)
    if (
        stated_modality
        and device_modalities == {KR.ContinuousWave} != {stated_modality}
        and len(graph.all(study.iri, KR.usesDevice)) == 1
    ):
        raise Refusal("The study's device measures continuous-wave light only.", at=("study", "modality"))
    if not stated_modality:
        modalities = {
            terms.glossary(KR.OpticalModality).find(acquisition.modality)
            for acquisition in inventory.acquisitions.values()
        }
        graph.add(study.iri, KR.hasModality, *sorted(set(filter(None, modalities)) or device_modalities))


def _companion_signals(graph: Graph, inventory: Inventory) -> None:
    """The other signals that were recorded, such as EEG, as the names of aux channels and BIDS folders show them."""
    study, terms = inventory.study, inventory.terms
    names = {name for outline in inventory.outlines.values() for name in outline.aux_names}
    names |= {name for acquisition in inventory.acquisitions.values() for name in acquisition.companions}
    words = {name.replace("_", " ").replace("-", " ").partition(" ")[0].rstrip("0123456789") for name in names}
    signals = {terms.glossary(KR.CompanionSignal).find(word) for word in names | words}
    graph.add(study.iri, KR.hasCompanionSignal, *sorted(filter(None, signals)))


def _tasks(graph: Graph, inventory: Inventory) -> None:
    study = inventory.study
    for name, recording in {entry.keys["task"]: entry for entry in study.recordings if "task" in entry.keys}.items():
        node = thing(study.iri, KR.Task, name)
        acquisition = inventory.acquisitions.get(recording.name)
        if acquisition and acquisition.task:
            graph.add(node, RDFS.comment, acquisition.task)
        graph.add(study.iri, KR.hasTask, graph.describe(node, KR.Task, name))
        if not graph.one(node, KR.usesParadigm):
            graph.add(node, KR.usesParadigm, inventory.terms.glossary(KR.Paradigm).find(name))
    for node in graph.all(study.iri, KR.hasTask):
        graph.add(node, KR.study, study.iri)
        graph.add(study.iri, KR.usesParadigm, *graph.all(node, KR.usesParadigm))


def _visits_and_series(graph: Graph, inventory: Inventory) -> None:
    """Place each recording in its series, its visit, the study's cycle and its investigation."""
    study, declared = inventory.study, inventory.study.declared
    if name := declared.get("investigation"):
        graph.add(study.iri, KR.partOf, graph.describe(DATA.child("investigation", name), KR.Investigation, name))
    top = study.iri
    if name := declared.get("cycle"):
        top = graph.describe(study.iri.child("cycle", name), KR.Cycle, name, {KR.partOf: study.iri})
    for recording in study.recordings:
        keys = recording.keys
        name = "/".join(keys[key] for key in ("participant", "session") if key in keys)
        whole = graph.describe(study.iri.child("visit", name), KR.Visit, name, {KR.partOf: top})
        if "run" in keys:
            name = f"{name}/{keys.get('task', 'runs')}"
            whole = graph.describe(study.iri.child("series", name), KR.Series, name, {KR.partOf: whole})
        graph.add(recording.iri, KR.partOf, whole)


def _model(graph: Graph, inventory: Inventory) -> None:
    study = inventory.study.iri
    factors = graph.all(study, KR.hasFactor)
    targets = [variable for variable in graph.all(study, KR.hasTarget) if not graph.one(variable, KR.isAbout)]
    if targets:
        facts = {KR.modelInput: factors, KR.modelOutput: targets}
        graph.add(study, KR.hasModel, graph.describe(study.child("model"), KR.ExperimentalModel, None, facts))
    for node in graph.all(study, KR.hasHypothesis):
        claim = graph.one(node, KR.nullClaim, "The effect is zero.")
        graph.add(node, KR.hasNullHypothesis, graph.describe(node.child("null"), KR.NullHypothesis, claim))


def _classify(graph: Graph, inventory: Inventory) -> None:
    study = inventory.study
    classifier = Classifier(study.catalogue.graph, graph)
    for node in (*graph.all(study.iri, KR.hasFactor), study.iri):
        kinds = classifier.classes(node)
        for pair in classifier.clashes(kinds):
            first, second = map(study.catalogue.label, pair)
            key = "randomised" if KR.RandomisedStudy in pair else "design"
            cause = f"With the factors, this makes it both {first} and {second}. Correct it, or a factor's role or `varies`."
            raise Refusal(cause, at=("study", key))
        graph.add(node, RDF.type, *kinds)


def _threats(graph: Graph, inventory: Inventory) -> None:
    study, terms = inventory.study.iri, inventory.terms
    shown = {*graph.all(study, RDF.type), *graph.all(study, KR.hasCompanionSignal)}
    for threat in terms.glossary(KR.Threat).members:
        if shown & set(terms.graph.all(threat, KR.appliesTo) or [KR.Study]):
            graph.add(study, KR.facesThreat, threat)
    columns = {
        folded(name)
        for file in inventory.study.covariates
        for name, cells in inventory.tables[file].items()
        if name not in inventory.placeholders and not all(map(is_missing, cells))
    }
    for mitigation in terms.glossary(KR.Mitigation).members:
        by_column = columns & {folded(str(name)) for name in terms.graph.all(mitigation, KR.shownByColumn)}
        if by_column or shown & set(terms.graph.all(mitigation, KR.shownBy)):
            graph.add(study, KR.usesMitigation, mitigation)
