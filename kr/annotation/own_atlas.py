"""Takes in a lab's own atlas: its areas become terms, and sets of the template's vertices."""

import json
from pathlib import Path

import numpy as np

from kr.anatomy.atlases import sample_volume
from kr.annotation.inventory import Inventory
from kr.errors import Refusal, located
from kr.ontology.graph import Graph
from kr.readers.tables import read_table
from kr.store.rows import Vocabulary
from kr.terms import KR, RDF, RDFS
from kr.values.anatomy import OWN_ATLAS


def write_own_atlas(graph: Graph, inventory: Inventory) -> None:
    study, stated = inventory.study, inventory.study.declared.get("atlas")
    if not stated:
        return
    node, paths = study.iri.child("atlas"), {}
    with located("study", "atlas"):
        for key in ("image", "labels"):
            folder, path = inventory.anchor(stated[key])
            file = inventory.file(folder, path, "atlas")
            stated[key], paths[key] = file.path, folder / file.path
            graph.add(node, KR.hasFile, graph.describe(file.iri, KR.File, file.path, file.facts))
        areas = _areas(paths["image"], paths["labels"])
    graph.describe(node, KR.Atlas, OWN_ATLAS, {KR.templateVertices: json.dumps(areas, separators=(",", ":"))})
    vocabulary = Vocabulary(study.iri, [], study.catalogue)
    for name in areas:
        area = vocabulary.value("area", name)
        if area not in study.catalogue.graph.facts:
            inventory.terms.state(area, RDF.type, KR.BrainArea)
            inventory.terms.state(area, RDFS.label, name)


def _areas(image: Path, labels: Path) -> dict[str, list[int]]:
    """The vertices of each area that reaches the cortex. Numbers with one name are one area."""
    table = read_table(labels, text=("name",), known_columns=("index",))
    if not {"index", "name"} <= set(table) or table["index"].dtype.kind == "O":
        raise Refusal(f"{labels.name} needs the columns index, with the image's numbers, and name.")
    at_vertex = sample_volume(image)
    numbers: dict[str, list[float]] = {}
    for number, name in zip(table["index"].tolist(), table["name"].tolist(), strict=True):
        if number and name:
            numbers.setdefault(name, []).append(number)
    areas = {name: np.flatnonzero(np.isin(at_vertex, listed)).tolist() for name, listed in numbers.items()}
    if not any(areas.values()):
        raise Refusal(f"No area of {image.name} lies on the cortex. It must be in MNI152 space.")
    return {name: vertices for name, vertices in areas.items() if vertices}
