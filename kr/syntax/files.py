"""Opens study and analysis files, in YAML or Turtle."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyoxigraph as ox

from kr.errors import Refusal, suggest
from kr.ontology.catalogue import Catalogue
from kr.ontology.checking import check_fields
from kr.ontology.files import ANALYSES
from kr.ontology.graph import Graph
from kr.syntax.analysis import Analysis, from_data, read_plan
from kr.syntax.mappings import as_written
from kr.syntax.records import read_fields
from kr.syntax.turtle_study import TurtleStudy
from kr.syntax.yaml import Document, read_yaml
from kr.terms import DATA, IRI, KR

STUDY_FILE = "study.yaml"
LAB_TERMS = "terms.ttl"
# A study or an analysis: its file, or a mapping with the same keys.
Given = str | Path | Mapping[str, Any]


def read_turtle(path: Path) -> Graph:
    try:
        return Graph(ox.parse(path.read_text("utf-8-sig"), ox.RdfFormat.TURTLE, base_iri=DATA.child("file")))
    except SyntaxError as error:
        raise Refusal(f"This is not valid Turtle: {error.msg}", file=str(path), line=error.lineno) from None
    except UnicodeDecodeError:
        raise Refusal("This is not UTF-8 text. Save it as UTF-8.", file=str(path)) from None


def _only(graph: Graph, kind: IRI, path: Path) -> IRI:
    instances = graph.instances(kind)
    if len(instances) != 1:
        raise Refusal(f"It must describe one kr:{kind.rpartition('#')[2]}, and has {len(instances)}.", file=str(path))
    return instances[0]


def read_turtle_study(path: Path, catalogue: Catalogue) -> TurtleStudy:
    graph = read_turtle(path)
    return TurtleStudy(graph, _only(graph, KR.Study, path), catalogue.shape(KR.Study))


@contextmanager
def _locating(document: Document) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        document.locate(refusal)
        raise


def ready_analyses() -> dict[str, Path]:
    return {path.stem: path for path in sorted(ANALYSES.glob("*.yaml"))}


@contextmanager
def open_analysis(source: Given, catalogue: Catalogue) -> Iterator[Analysis]:
    """The checked analysis. Until the block ends, a refusal that points into it is given its file and line."""
    if isinstance(source, Mapping):
        yield from_data(as_written(source, ("analysis",)), catalogue)
        return
    path = Path(source) if Path(source).is_file() else ready_analyses().get(str(source))
    if path is None:
        hint = suggest(source, ready_analyses())
        raise Refusal(f"'{source}' is neither a file nor the name of a ready analysis. {hint}")
    turtle = path.suffix.lower() == ".ttl"
    document = Document("analysis", path) if turtle else read_yaml(path, "analysis")
    with _locating(document):
        if turtle:
            graph = read_turtle(path)
            yield read_plan(graph, _only(graph, KR.Plan, path), catalogue, strict=True)
        else:
            yield from_data(document.data, catalogue)


def data_folder(study: Given, data: str | Path | None) -> Path:
    """Where a study's paths start: at `data`, or beside its file or, for a mapping, in the working folder."""
    if data or isinstance(study, Mapping):
        return Path(data or ".").resolve()
    return (Path(study) if Path(study).is_dir() else Path(study).parent).resolve()


@contextmanager
def open_study(source: Given, catalogue: Catalogue) -> Iterator[dict[str, Any]]:
    """The study's checked keys. Until the block ends, a refusal that points into it is given its file and line.

    A folder stands for its study.yaml or, without one, for itself as a BIDS folder.
    """
    if isinstance(source, Mapping):
        declared = check_fields(catalogue.shape(KR.Study), as_written(source, ("study",)), ("study",))
        if declared.get("terms"):
            declared["terms"] = [str(Path(name).resolve()) for name in declared["terms"]]
        yield declared
        return
    path = Path(source)
    if path.is_dir() and (path / STUDY_FILE).is_file():
        path = path / STUDY_FILE
    elif path.is_dir():
        if not any(path.glob("sub-*")):
            raise Refusal(f"It has no {STUDY_FILE}, and is not a BIDS folder. `kr init` drafts one.", file=str(path))
        yield {"study": Path(os.path.abspath(path)).name, "bids": "."}  # noqa: PTH100 (a link keeps its own name)
        return
    if not path.is_file():
        raise Refusal(
            f"There is no such file. {suggest(path.name, (p.name for p in path.parent.glob('*.y*ml')))}", file=str(path)
        )
    shape = catalogue.shape(KR.Study)
    turtle = path.suffix.lower() == ".ttl"
    document = Document("study", path) if turtle else read_yaml(path, "study")
    with _locating(document):
        if turtle:
            written = read_turtle_study(path, catalogue)
            document.data = read_fields(written.graph, written.study, shape, ("study",), strict=True)
        declared = check_fields(shape, document.data, ("study",))
        # Terms lie beside the study file, wherever its data are.
        usual = path.with_name(LAB_TERMS)
        if names := declared.get("terms", [LAB_TERMS] if usual.is_file() and usual != path else []):
            declared["terms"] = [str((path.parent / name).resolve()) for name in names]
        yield declared
