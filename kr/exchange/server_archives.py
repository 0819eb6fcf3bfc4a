"""What stores keep on a server beside the view: each run, description and tombstone, packed in a graph of its own.

Packing keeps a run exact, as servers respell numbers and times, and keeps old runs out of plain queries on servers
whose default graph is the union of all graphs.
"""

import gzip
import json
import zlib
from base64 import b64decode, b64encode
from dataclasses import astuple, dataclass, replace

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal
from kr.exchange.rdf_files import export_quads
from kr.exchange.rdf_reading import draft_from, size_limit
from kr.query.endpoint import Endpoint
from kr.store.annotations.record import Annotation
from kr.store.commit import Commit, Draft
from kr.store.erasure.tombstone import Tombstone
from kr.store.record import Record
from kr.terms import DATA, IRI, KR, RDF

_ARCHIVES = DATA.child("archive")
_ANNOTATIONS = "annotations"
_PART_BYTES = 2**19


@dataclass(frozen=True)
class RunEntry:
    run: str
    analysis: str
    ended: str
    proper: bool
    digest: str


@dataclass(frozen=True)
class SharedTombstone:
    """`about` names the archives of its study, as an IRI of format 1 may be another lab's too."""

    tombstone: Tombstone
    about: list[str]


def archive_name(commit: Commit) -> str:
    """A run's id, or a name for a commit that only describes or registers a study. It is the same in every store."""
    if commit.run:
        return commit.run.leaf
    return f"study-{digest.of_data([commit.version.leaf, commit.time.timestamp()])[:24]}"


class Archives:
    """`runs` are the runs that the server has, oldest first. `others` has the digest of each other archive, by name."""

    def __init__(self, server: Endpoint) -> None:
        self.server = server
        try:
            runs = [RunEntry(*fields) for fields in self._listed(KR.archiveEntry)]
            self.runs = {entry.run: entry for entry in sorted(runs, key=lambda entry: entry.ended)}
            self.others: dict[str, str] = dict(self._listed(KR.archiveDigest))
        except (ValueError, TypeError):
            raise Refusal("The server's list of runs is damaged, or was written by a newer kr.") from None

    def _listed(self, term: IRI) -> list[list]:
        rows = self.server.select(f"SELECT ?entry {{ GRAPH ?g {{ ?archive <{term}> ?entry }} }}", view=False)
        return [json.loads(text) for (text,) in rows]

    @property
    def commit_names(self) -> list[str]:
        return [*self.runs, *(name for name in self.others if name.startswith("study-"))]

    def _put(self, name: str, term: IRI, entry: tuple[object, ...], content: bytes) -> None:
        node, packed = _ARCHIVES.child(name), gzip.compress(content, 3, mtime=0)
        lines = [f"<{RDF.type}> <{KR.RunArchive}>"] * (term == KR.archiveEntry)
        for index, start in enumerate(range(0, len(packed), _PART_BYTES)):
            lines.append(f'<{KR.archivePart}> "{index:06} {b64encode(packed[start : start + _PART_BYTES]).decode()}"')
        lines.append(f"<{term}> {json.dumps(json.dumps(entry))}")  # last, so that an upload cut short is not listed
        self.server.put(node, "".join(f"<{node}> {line} .\n" for line in lines).encode())

    def _get(self, name: str) -> bytes:
        quads = self.server.get(_ARCHIVES.child(name))
        parts = sorted(str(quad.object).split('"')[1:2] for quad in quads if quad.predicate.value == KR.archivePart)
        unpacker = zlib.decompressobj(wbits=31)
        content = unpacker.decompress(b"".join(b64decode(part[7:]) for (part,) in parts), size_limit())
        if not unpacker.eof:
            raise ValueError(name)
        return content

    def _put_other(self, name: str, fields: dict[str, object]) -> None:
        content = digest.canonical(fields)
        if self.others.get(name) != digest.of_bytes(content):
            self._put(name, KR.archiveDigest, (name, digest.of_bytes(content)), content)

    def put_run(self, record: Record) -> bool:
        """False if the server has it just so already."""
        commit, export = record.commit, export_quads(record)
        proper = commit.status == KR.Complete and not commit.reproduces
        content = digest.of_bytes(b"\n".join(sorted(export.splitlines())))
        entry = RunEntry(record.run.leaf, str(commit.analysis), commit.time.isoformat(), proper, content)
        if self.runs.get(entry.run) == entry:
            return False
        self._put(entry.run, KR.archiveEntry, astuple(entry), export)
        return True

    def put_description(self, draft: Draft) -> None:
        commit = replace(draft.commit, origin=None, honours=[], spared=[], rewrote={})
        graphs = {graph.digest: b64encode(draft.content[graph.digest]).decode() for graph in commit.graphs}
        self._put_other(archive_name(commit), {"commit": b64encode(commit.encode()).decode(), "graphs": graphs})

    def put_tombstone(self, name: str, shared: SharedTombstone) -> None:
        self._put_other(f"tombstone-{name}", {"tombstone": shared.tombstone.encode().decode(), "about": shared.about})

    def put_annotations(self, annotations: list[Annotation], retracted: set[str]) -> None:
        """Everybody's, in one archive, so that what is deleted leaves no copy."""
        if annotations or retracted:
            texts = sorted(annotation.encode().decode() for annotation in annotations)
            self._put_other(_ANNOTATIONS, {"annotations": texts, "retracted": sorted(retracted)})

    def annotations(self) -> tuple[list[Annotation], set[str]]:
        """With the ids of those that were retracted."""
        if _ANNOTATIONS not in self.others:
            return [], set()
        try:
            fields = json.loads(self._get(_ANNOTATIONS))
            return [Annotation.decode(text.encode()) for text in fields["annotations"]], set(fields["retracted"])
        except (ValueError, KeyError, TypeError, AttributeError, zlib.error, SyntaxError):
            raise Refusal("The server's annotations are damaged, or were written by a newer kr.") from None

    def draft(self, name: str) -> Draft:
        """A run, a description or a registration."""
        try:
            if name in self.runs:
                draft = draft_from(ox.parse(self._get(name), ox.RdfFormat.N_QUADS))
            else:
                fields = json.loads(self._get(name))
                draft = Draft(Commit.decode(b64decode(fields["commit"])))
                draft.content = {
                    graph.digest: b64decode(fields["graphs"][graph.digest]) for graph in draft.commit.graphs
                }
            if archive_name(draft.commit) == name:
                return draft
        except (ValueError, KeyError, TypeError, zlib.error, SyntaxError, gzip.BadGzipFile):
            pass
        raise Refusal(f"The server's copy of {name} is damaged, or larger than {size_limit() // 10**6} MB.")

    def tombstones(self) -> dict[str, SharedTombstone]:
        names = [name for name in self.others if name.startswith("tombstone-")]
        try:
            packed = {name.removeprefix("tombstone-"): json.loads(self._get(name)) for name in names}
            return {
                name: SharedTombstone(Tombstone.decode(fields["tombstone"].encode()), fields["about"])
                for name, fields in packed.items()
            }
        except (ValueError, KeyError, TypeError, zlib.error, SyntaxError):
            raise Refusal("A tombstone on the server is damaged. Push from the store that has it.") from None
