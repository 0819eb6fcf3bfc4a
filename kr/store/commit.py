"""A commit: which graphs and files one addition to a store consists of."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

import pyoxigraph as ox

from kr import digest
from kr.ontology.graph import Graph
from kr.store.migrations import FORMAT_VERSION, readable_format
from kr.store.row_table import RowTable
from kr.terms import DATA, IRI, KR, PROV

_BLOCK_BYTES = 1 << 21
_LINES_AT_ONCE = 2000
_SELF = DATA.child("commit")


@dataclass(frozen=True)
class StoredGraph:
    """One named graph of a commit, stored as the file with this `digest`.

    `role` is description, names, run, rows or registration. `scope` is the narrowest query scope that sees it.
    The file is gzipped: a packed table if the graph has a number of `rows`, and otherwise N-Quads.
    If its study has had another IRI since a merge, the file has `written_as` wherever readers get `read_as`.
    """

    iri: IRI
    role: str
    scope: str
    digest: str
    triples: int
    written_as: str = ""
    read_as: str = ""
    rows: int | None = None

    def moved(self, old: IRI, new: IRI) -> "StoredGraph":
        """The same file, to be read with another IRI for its study."""
        return replace(self, iri=moved_iri(self.iri, old, new), written_as=old, read_as=new)

    def read(self, packed: bytes) -> bytes:
        """Its N-Quads, from its file's content."""
        return self._as_read(gzip.decompress(packed)) if self.rows is None else b"".join(self.blocks(packed))

    def blocks(self, packed: bytes) -> Iterator[bytes]:
        """The same, a few megabytes of whole lines at a time."""
        if self.rows is None:
            return map(self._as_read, _whole_lines(packed))
        return self.table(packed).triples(end=ending(self.iri))

    def table(self, packed: bytes) -> RowTable:
        """A graph of result rows as a table, in whichever form it is stored."""
        if self.rows is None:
            from kr.store.row_reading import read_rows  # loads NumPy

            return read_rows(self.iri, self.blocks(packed), ending(self.iri))
        table = RowTable.unpack(self.iri, self.rows, gzip.decompress(packed))
        return table.moved(self.written_as, self.read_as) if self.written_as else table

    def _as_read(self, quads: bytes) -> bytes:
        return moved(quads, self.written_as, self.read_as) if self.written_as else quads


@dataclass
class Commit:
    """A version of a study, and at most one run on it. `time` says when that was made, wherever it was.

    `honours` names the tombstones that it has been held against. One that was rewritten for a tombstone keeps its
    first digest as `origin`, and `rewrote` gives the successor of each graph and file that was replaced.
    `format_version` is the format in which its content was first written. Rewriting and importing keep it.
    `spared` names the tombstones, among those, that are about another lab's study with the same IRI of format 1.

    `Store.commits` gives each commit under its study's present IRI and name. Where these are not what the file says,
    `stored` is the commit as it was written, and that has the present IRI as `known_as`.
    """

    time: datetime
    study: IRI
    version: IRI
    run: IRI | None = None
    analysis: str | None = None
    status: IRI | None = None
    reproduces: IRI | None = None
    graphs: list[StoredGraph] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    digest: str = ""
    origin: str | None = None
    honours: list[str] = field(default_factory=list)
    rewrote: dict[str, str] = field(default_factory=dict)
    outdated: bool = False
    format_version: int = FORMAT_VERSION
    study_name: str = ""
    study_id: str | None = None
    spared: list[str] = field(default_factory=list)
    imported: bool = False
    stored: "Commit | None" = None
    known_as: IRI | None = None

    @property
    def as_stored(self) -> "Commit":
        """With the IRIs that the bytes of its files have."""
        return self.stored or self

    def is_of(self, study: IRI) -> bool:
        return study == (self.known_as or self.study)

    @property
    def is_counted(self) -> bool:
        """Neither a reproduction nor a failed run says how its study stands now."""
        return not self.reproduces and self.status != KR.Failed

    @property
    def descriptions(self) -> list[StoredGraph]:
        return [graph for graph in self.graphs if graph.role == "description"]

    @property
    def identity(self) -> str:
        """The name by which later commits know it, which no rewriting changes."""
        return self.origin or self.digest

    def encode(self) -> bytes:
        graph = Graph()
        facts = {
            KR.formatVersion: self.format_version,
            PROV.generatedAtTime: self.time,
            KR.study: self.study,
            KR.name: self.study_name or None,
            KR.studyId: self.study_id,
            KR.studyVersion: self.version,
            KR.run: self.run,
            KR.analysis: self.analysis,
            KR.status: self.status,
            KR.reproduces: self.reproduces,
            KR.parent: [_SELF.child(parent) for parent in self.parents],
            KR.storedFile: self.files,
            KR.holds: [stored.iri for stored in self.graphs],
            KR.firstDigest: self.origin,
            KR.honours: self.honours,
            KR.spared: self.spared,
            KR.imported: self.imported or None,
            KR.rewrote: [f"{old} {new}" for old, new in sorted(self.rewrote.items())],
            KR.outdated: self.outdated or None,
        }
        graph.describe(_SELF, KR.Commit, None, facts)
        for stored in self.graphs:
            facts = {
                KR.graphRole: stored.role,
                KR.scope: stored.scope,
                KR.digest: stored.digest,
                KR.tripleCount: stored.triples,
                KR.rowCount: stored.rows,
            }
            graph.describe(stored.iri, None, None, facts)
        return _compress(as_quads(graph.lines(), _SELF))

    @classmethod
    def decode(cls, packed: bytes) -> "Commit":
        graph = parse(gzip.decompress(packed))
        version = readable_format(graph.one(_SELF, KR.formatVersion), "A commit of this store")
        about = (KR.graphRole, KR.scope, KR.digest, KR.tripleCount)
        head = (PROV.generatedAtTime, KR.study, KR.studyVersion, KR.run, KR.analysis, KR.status, KR.reproduces)
        commit = cls(*(graph.one(_SELF, predicate) for predicate in head))
        commit.format_version = version
        commit.study_name = graph.one(_SELF, KR.name) or commit.study.leaf  # format 1 made the IRI from the name
        commit.study_id, commit.spared = graph.one(_SELF, KR.studyId), graph.all(_SELF, KR.spared)
        for iri in graph.all(_SELF, KR.holds):
            role, scope, name, triples = (graph.need(iri, predicate) for predicate in about)
            commit.graphs.append(StoredGraph(iri, role, scope, name, triples, rows=graph.one(iri, KR.rowCount)))
        commit.files = graph.all(_SELF, KR.storedFile)
        commit.parents = [parent.leaf for parent in graph.all(_SELF, KR.parent)]
        commit.origin, commit.honours = graph.one(_SELF, KR.firstDigest), graph.all(_SELF, KR.honours)
        commit.rewrote = dict(pair.split() for pair in graph.all(_SELF, KR.rewrote))
        commit.imported = graph.one(_SELF, KR.imported, False)
        commit.outdated = graph.one(_SELF, KR.outdated, False)
        commit.digest = digest.of_bytes(packed)
        return commit


@dataclass
class Draft:
    """A commit and its content by digest, held in memory until the store takes it whole.

    `seal` is what the export that it came from states of itself. It is not stored.
    `annotations` came with it in an export, and are no part of the commit.
    """

    commit: Commit
    content: dict[str, bytes] = field(default_factory=dict)
    seal: str | None = None
    annotations: list[bytes] = field(default_factory=list)

    def _keep(self, content: bytes) -> str:
        name = digest.of_bytes(content)
        self.content[name] = content
        return name

    def add_quads(self, iri: IRI, role: str, scope: str, quads: bytes | Iterable[bytes]) -> None:
        """Add a graph from N-Quads, unless it is empty. They may come in pieces, so a large table is never whole as text."""
        packer, parts, lines = zlib.compressobj(1, wbits=31), [], 0
        for piece in [quads] if isinstance(quads, bytes) else quads:
            parts.append(packer.compress(piece))
            lines += piece.count(b"\n")
        if lines:
            self.commit.graphs.append(
                StoredGraph(iri, role, scope, self._keep(b"".join([*parts, packer.flush()])), lines)
            )

    def add_graph(self, iri: IRI, role: str, scope: str, graph: Graph) -> None:
        lines = graph.lines()
        blocks = iter(lambda: list(islice(lines, _LINES_AT_ONCE)), [])
        self.add_quads(iri, role, scope, (as_quads(block, iri) for block in blocks))

    def add_rows(self, scope: str, table: RowTable) -> None:
        """Add a table of results, unless it is empty."""
        if table.row_count:
            # Uncompressed, git would take a table less a person for the same file renamed, and merges would conflict.
            name = self._keep(_compress(table.pack()))
            self.commit.graphs.append(StoredGraph(table.iri, "rows", scope, name, table.count(), rows=table.row_count))

    def add_as_read(self, graph: StoredGraph, packed: bytes) -> None:
        """Add a stored graph, with the IRIs that its readers get."""
        if not graph.written_as:
            self.commit.graphs.append(graph)
            self.content[graph.digest] = packed
        elif graph.rows is None:
            self.add_quads(graph.iri, graph.role, graph.scope, graph.blocks(packed))
        else:
            self.add_rows(graph.scope, graph.table(packed))

    def add_file(self, content: bytes) -> str:
        """Add a stored file, and return its name, which is its SHA-256."""
        name = digest.of_bytes(content)
        if name not in self.content:
            self.commit.files.append(self._keep(content))
        return name

    def moved_to(self, study: IRI) -> "Draft":
        """A copy whose study has another IRI."""
        old = self.commit.study
        version = moved_iri(self.commit.version, old, study)
        draft = Draft(replace(self.commit, study=study, version=version, graphs=[]))
        draft.content = {name: self.content[name] for name in self.commit.files}
        for graph in self.commit.graphs:
            draft.add_as_read(graph.moved(old, study), self.content[graph.digest])
        return draft


def moved(quads: bytes, old: str, new: str) -> bytes:
    """N-Quads or N-Triples in which the IRI `old`, and each IRI under it, begins with `new` instead."""
    return re.sub(re.escape(f"<{old}".encode()) + rb"(?=[/>])", f"<{new}".encode(), quads)


def moved_iri(iri: IRI, old: str, new: str) -> IRI:
    return IRI(new + iri.removeprefix(old)) if f"{iri}/".startswith(f"{old}/") else iri


def _whole_lines(packed: bytes) -> Iterator[bytes]:
    with gzip.open(io.BytesIO(packed)) as file:
        while lines := file.read(_BLOCK_BYTES) + file.readline():
            yield lines


def ending(graph: IRI) -> str:
    """How each line of a stored graph ends."""
    return f" <{graph}> .\n"


def as_quads(lines: Iterable[str], graph: IRI) -> bytes:
    """N-Quads in `graph`, from triples that are written without their final dot."""
    return ending(graph).join([*lines, ""]).encode()


def parse(quads: bytes) -> Graph:
    """N-Quads as one graph, whichever graphs they name."""
    return Graph(ox.parse(quads, ox.RdfFormat.N_QUADS, lenient=True))


def _compress(text: bytes) -> bytes:
    return gzip.compress(text, compresslevel=1, mtime=0)
