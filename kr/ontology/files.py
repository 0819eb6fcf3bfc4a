"""Where the installed ontologies and ready analyses lie, and their triples."""

from functools import cache
from pathlib import Path

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal
from kr.ontology.graph import Graph

PACKAGE = Path(__file__).parents[1]
_ROOT = PACKAGE if (PACKAGE / "ontologies").is_dir() else PACKAGE.parent  # a wheel, or a checkout
ONTOLOGIES = _ROOT / "ontologies"
ANALYSES = _ROOT / "analyses"


@cache
def modules() -> list[Path]:
    patterns = ("*.ttl", "steps/**/*.ttl", "rules/*.ttl")
    return [path for pattern in patterns for path in sorted(ONTOLOGIES.glob(pattern))]


def parse(path: Path) -> list[ox.Quad]:
    try:
        return list(ox.parse(path=path, format=ox.RdfFormat.TURTLE, rename_blank_nodes=True))
    except SyntaxError as error:
        raise Refusal(f"This is not valid Turtle: {error.msg}", file=str(path), line=error.lineno) from None


@cache
def quads() -> list[ox.Quad]:
    return [quad for path in modules() for quad in parse(path)]


@cache
def ontology() -> Graph:
    return Graph(quads())


@cache
def ontology_digest() -> str:
    return digest.of_sources(modules())
