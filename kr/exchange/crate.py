"""A run as a zipped RO-Crate, in the Process Run Crate profile."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pyoxigraph as ox

from kr.engine.settings import recorded_plan, requirements
from kr.exchange.archive import GRAPH, METADATA, open_crate
from kr.exchange.credit import Credit, JsonLd, link
from kr.exchange.rdf_files import write_rdf
from kr.ontology.catalogue import Catalogue
from kr.ontology.files import ONTOLOGIES, modules
from kr.ontology.mappings import MAPPINGS
from kr.ontology.portable_shapes import portable_shapes
from kr.ontology.release import release_files
from kr.reproduction.locate import plain_parts
from kr.store import atomic
from kr.store.record import RawFile, Record
from kr.store.step_code import read_step_code
from kr.syntax.analysis_writer import to_yaml
from kr.syntax.spreadsheet import write_csv
from kr.terms import KR, PROV, RDFS

_SPECIFICATION = "https://w3id.org/ro/crate/1.1"
_PROFILE = "https://w3id.org/ro/wfrun/process/0.5"
_MEDIA = {
    ".ttl": "text/turtle",
    ".owl": "application/rdf+xml",
    ".xml": "application/xml",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".yaml": "application/yaml",
    ".txt": "text/plain",
    ".py": "text/x-python",
}
_HOME = "https://w3id.org/fnirs-kr"


def _member(file: RawFile) -> str:
    """Where a raw file lies in a crate. One from outside the study's folder goes under the start of its hash."""
    parts = plain_parts(file.path)
    return "/".join(["data", *(parts if "/".join(parts) == file.path else (quote(file.sha256[:16], safe=""), *parts))])


def _file(name: str, description: str) -> JsonLd:
    media = _MEDIA.get(Path(name).suffix, "application/octet-stream")
    return {"@id": quote(name), "@type": "File", "name": name, "description": description, "encodingFormat": media}


def _tables(record: Record, catalogue: Catalogue) -> Iterator[tuple[str, str, str]]:
    """Each table's name in the crate, description and text."""
    for stage in record.stages():
        universe = record.universe_name(stage)
        for name, output in record.outputs(stage).items():
            table, text = record.table(output, catalogue), io.StringIO()
            write_csv(text, [table, *zip(*(cells.tolist() for cells in table.values()), strict=True)])
            about = f"The {catalogue.label(record.graph.one(output, KR.kind))} of step {record.step_name(stage)}"
            path = f"tables/{'universes/' if universe else ''}{quote(f'{stage.leaf}.{name}', safe='')}.csv"
            yield path, about + (f", with {universe}" if universe else ""), text.getvalue()


def write_crate(record: Record, path: Path, catalogue: Catalogue, raw: list[RawFile], data: dict[str, Path]) -> None:
    """Write a run as a zip. Of the `raw` files that it read, those whose SHA-256 is in `data` go in too."""
    with atomic.replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:

        def add(name: str, description: str, content: str | bytes) -> JsonLd:
            archive.writestr(name, content)
            return _file(name, description)

        graph = io.BytesIO()
        write_rdf(record, graph, ox.RdfFormat.TURTLE)
        results = [add(GRAPH, "The study, plan, provenance and results, which `kr reproduce` reads", graph.getvalue())]
        if record.commit.status == KR.Complete:
            results += [add(*table) for table in _tables(record, catalogue)]
        inputs = []
        steps = record.graph.subjects(KR.inPlan)
        if all(record.step_class(step, catalogue) in catalogue.types for step in steps):  # a plug-in may be absent
            inputs.append(
                add("analysis.yaml", "The plan, with every default", to_yaml(recorded_plan(record, catalogue)))
            )
        others = [add("requirements.txt", "The libraries that computed the run", requirements(record))]
        others += [
            add("/".join(["plugins", *plain_parts(code.name)]), "A plug-in's code, as it was run", code.text)
            for code in read_step_code(record.graph)
        ]
        kinds = dict.fromkeys(record.step_class(step, catalogue) for step in steps)
        shapes = portable_shapes(catalogue.types[kind] for kind in kinds if kind in catalogue.types)
        others.append(add("shapes.ttl", "What the steps' parameters may be, in SHACL 1.0", shapes))
        others += [
            add(
                f"ontology/{module.relative_to(ONTOLOGIES).as_posix()}", "A module of the ontology", module.read_bytes()
            )
            for module in modules()
        ]
        others += [
            add(f"ontology/mappings/{file.name}", "Links from kr's terms to other ontologies", file.read_bytes())
            for file in sorted(MAPPINGS.glob("*.t*"))
        ]
        others += [
            add(f"ontology/{name}", "The whole ontology, as OWL's tools open it", content)
            for name, content in release_files().items()
        ]
        for name, raw_file in {_member(raw_file): raw_file for raw_file in raw}.items():
            entity = _file(name, "A raw file") | {"contentSize": str(raw_file.size), "sha256": raw_file.sha256}
            if raw_file.sha256 in data:
                archive.write(data[raw_file.sha256], name, zipfile.ZIP_STORED)
            else:
                entity |= {"@id": f"#{quote(name)}", "@type": "CreativeWork", "description": "A raw file, not included"}
            inputs.append(entity)
        metadata = _metadata(record, Credit(record, catalogue), inputs, results, others)
        archive.writestr(METADATA, json.dumps(metadata, indent=1))


def _metadata(
    record: Record, credit: Credit, inputs: list[JsonLd], results: list[JsonLd], others: list[JsonLd]
) -> JsonLd:
    commit, entities = record.commit, [*results, *inputs, *others]
    title = f"Analysis {commit.analysis} of the fNIRS study {record.description.one(commit.study, RDFS.label)}"
    complete = commit.status == KR.Complete
    version = record.packages.get("fnirs-kr", "unknown")
    software = f"{_HOME}/software/{quote(version)}"
    head = [
        {"@id": METADATA, "@type": "CreativeWork", "conformsTo": link(_SPECIFICATION), "about": link("./")},
        {
            "@id": "./",
            "@type": "Dataset",
            "name": title,
            "description": f"Run {record.run.leaf} of kr. `kr reproduce` on this zip checks its numbers.",
            "datePublished": datetime.now(UTC).date().isoformat(),
            **credit.root,
            "conformsTo": link(_PROFILE),
            "mentions": link(record.run),
            "hasPart": [link(entity["@id"]) for entity in entities if entity["@type"] == "File"],
        },
        {"@id": _PROFILE, "@type": "CreativeWork", "name": "Process Run Crate", "version": "0.5"},
        {
            "@id": software,
            "@type": "SoftwareApplication",
            "name": "kr",
            "url": _HOME,
            "softwareVersion": version,
        },
        {
            "@id": record.run,
            "@type": "CreateAction",
            "name": title,
            "description": f"The steps of analysis {commit.analysis}, each with every parameter, as {GRAPH} records them.",
            **credit.action,
            "instrument": link(software),
            "startTime": record.graph.one(record.run, PROV.startedAtTime, commit.time).isoformat(
                timespec="milliseconds"
            ),
            "endTime": commit.time.isoformat(timespec="milliseconds"),
            "actionStatus": f"http://schema.org/{'Completed' if complete else 'Failed'}ActionStatus",
            "object": [link(entity["@id"]) for entity in inputs],
            "result": [link(entity["@id"]) for entity in results],
        },
    ]
    context = [f"{_SPECIFICATION}/context", {"sha256": "https://w3id.org/ro/terms/workflow-run#sha256"}]
    return {"@context": context, "@graph": [*head, *credit.entities.values(), *entities]}


@contextmanager
def packed_data(path: Path, record: Record) -> Iterator[list[Path]]:
    """A temporary folder with the raw files that the crate holds, or no folder if it holds none."""
    with TemporaryDirectory(prefix="kr-") as name:
        with open_crate(path) as crate:
            members = {_member(file) for file in record.raw_files.values()} & set(crate.members)
            crate.extract({member: Path(name, member) for member in members}, Path(name))
        yield [Path(name, "data")] if members else []
