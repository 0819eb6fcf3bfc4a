"""Runs on a server. The current view is plain RDF there, and each run is also kept as a packed export.

Packing keeps a run exact, as servers respell numbers and times, and keeps old runs out of plain queries on servers
whose default graph is the union of all graphs.
"""

import gzip
import json
import tempfile
import zlib
from base64 import b64decode, b64encode
from dataclasses import astuple, dataclass
from pathlib import Path

import pyoxigraph as ox

from kr import digest
from kr.errors import Refusal, listing, unknown
from kr.exchange.rdf_files import draft_from, export_quads
from kr.query.endpoint import Endpoint
from kr.query.index import open_view
from kr.store.commit import Commit, Draft, StoredGraph
from kr.store.log import Store
from kr.store.record import Record
from kr.terms import DATA, KR, RDF

_VIEW, _ARCHIVES = DATA.child("view"), DATA.child("archive")
_PART_BYTES = 2**19
_MAX_EXPORT_BYTES = 2**31


@dataclass
class Pushed:
    """What a push did. `sent` are the runs that the server lacked, or held with a forgotten participant."""

    sent: list[str]
    runs: int
    triples: int


@dataclass(frozen=True)
class _Entry:
    run: str
    analysis: str
    ended: str
    proper: bool
    digest: str


def _entries(server: Endpoint) -> dict[str, _Entry]:
    """The runs that the server holds, by id, oldest first."""
    rows = server.select("SELECT ?entry { GRAPH ?g { ?archive kr:archiveEntry ?entry } }", view=False)
    try:
        entries = sorted((_Entry(*json.loads(text)) for (text,) in rows), key=lambda entry: entry.ended)
    except (ValueError, TypeError):
        raise Refusal("The server's list of runs is damaged, or was written by a newer kr.") from None
    return {entry.run: entry for entry in entries}


def _entry(commit: Commit, export: bytes) -> _Entry:
    assert commit.run and commit.analysis
    proper = commit.status == KR.Complete and not commit.reproduces
    content = digest.of_bytes(b"\n".join(sorted(export.splitlines())))
    return _Entry(commit.run.leaf, commit.analysis, commit.time.isoformat(), proper, content)


def _archive(entry: _Entry, export: bytes) -> bytes:
    node, packed = _ARCHIVES.child(entry.run), gzip.compress(export, 3, mtime=0)
    lines = [f"<{RDF.type}> <{KR.RunArchive}>", f"<{KR.archiveEntry}> {json.dumps(json.dumps(astuple(entry)))}"]
    for index, start in enumerate(range(0, len(packed), _PART_BYTES)):
        lines.append(f'<{KR.archivePart}> "{index:06} {b64encode(packed[start : start + _PART_BYTES]).decode()}"')
    return "".join(f"<{node}> {line} .\n" for line in lines).encode()


def _fetch(server: Endpoint, run: str) -> Draft:
    quads = server.get(_ARCHIVES.child(run))
    parts = sorted(str(quad.object).split('"')[1:2] for quad in quads if quad.predicate.value == KR.archivePart)
    try:
        unpacker = zlib.decompressobj(wbits=31)
        export = unpacker.decompress(b"".join(b64decode(part[7:]) for (part,) in parts), _MAX_EXPORT_BYTES)
        if unpacker.eof:
            draft = draft_from(ox.parse(export, ox.RdfFormat.N_QUADS))
            if draft.commit.run and draft.commit.run.leaf == run:
                return draft
    except (ValueError, zlib.error, SyntaxError):
        pass
    raise Refusal(f"The server's copy of run {run} is damaged, or larger than {_MAX_EXPORT_BYTES >> 30} GB.")


def fetch_run(url: str, name: str | None = None, timeout_s: float | None = None) -> Draft:
    """The server's run with this IRI, id or part of an id, or its latest of this analysis; by default, its latest."""
    server = Endpoint(url, timeout_s)
    entries = _entries(server)
    proper = [run for run, entry in entries.items() if entry.proper and name in (None, entry.analysis)]
    if name is None and not proper:
        raise Refusal("The server has no complete run. Send one with `kr push`.")
    name = proper[-1] if name is None else name.removeprefix(f"{DATA}/run/")
    matches = (
        [name] if name in entries else proper[-1:] or [r for r in entries if r.startswith(name) or r.endswith(name)]
    )
    if len(matches) > 1:
        raise Refusal(f"'{name}' fits {len(matches)} runs on the server: {listing(matches)}.")
    if not matches:
        raise unknown("run on the server called", name, [*entries, *(entry.analysis for entry in entries.values())])
    return _fetch(server, matches[0])


class _Joined(Store):
    """A store's commits and the server's other runs, for reading only. `root` is for its index."""

    def __init__(self, root: Path, local: Store, others: list[Draft]) -> None:
        super().__init__(root)
        self.local, self.others = local, others
        self.content = {name: content for draft in others for name, content in draft.content.items()}

    def commits(self) -> list[Commit]:
        return sorted(self.local.resolved(self.local.commits(), self.others), key=lambda commit: commit.time)

    def quads(self, graph: StoredGraph) -> bytes:
        return graph.read(self.content[graph.digest]) if graph.digest in self.content else self.local.quads(graph)


def _require_room(server: Endpoint) -> None:
    """A push replaces the graph that holds the view, so that must hold nothing but an earlier view."""
    named = "" if server.view_graph else "FILTER NOT EXISTS { GRAPH ?g { ?s ?p ?o } }"
    [[triple_count]] = server.select(f"SELECT (COUNT(*) AS ?n) {{ ?s ?p ?o {named} }}")
    ours = server.select(f"SELECT ?n {{ <{_VIEW}> kr:tripleCount ?n }}")
    if int(triple_count) > (int(ours[0][0]) if ours else 0):
        raise Refusal(
            "The server's graph holds triples that kr did not put there, and a push would delete them. "
            "Use an empty dataset, or name a graph for kr in KR_ENDPOINT_GRAPH."
        )


def push(store: Store, url: str, timeout_s: float | None = None) -> Pushed:
    """Send the runs that the server lacks, then replace its view. A push that is cut short can simply be repeated."""
    commits = store.commits()
    if not commits:
        raise Refusal(f"The store {store.root} is empty, so there is nothing to push.")
    server = Endpoint(url, timeout_s)
    _require_room(server)
    entries, local_runs = _entries(server), {commit.run.leaf: commit for commit in commits if commit.run}
    fetched = [_fetch(server, run) for run in entries if run not in local_runs]
    others = [store.without_forgotten(draft) for draft in fetched]
    records = [
        Record.stored(store, commit) for run, commit in local_runs.items() if run not in entries or commit.honours
    ]
    records += [Record.drafted(now) for now, before in zip(others, fetched, strict=True) if now is not before]
    _require_tombstones(server, store)
    sent = []
    for record in records:
        export = export_quads(record)
        entry = _entry(record.commit, export)
        if entries.get(entry.run) != entry:
            server.put(_ARCHIVES.child(entry.run), _archive(entry, export))
            sent.append(entry.run)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        view = open_view(_Joined(Path(folder), store, others) if others else store, "current")
        triples = view.dump(format=ox.RdfFormat.N_TRIPLES, from_graph=ox.DefaultGraph()) or b""
    triples += "".join(f'<{_VIEW}> <{KR.honours}> "{name}" .\n' for name in store.tombstones()).encode()
    count = triples.count(b"\n") + 1
    server.put(server.view_graph, triples + f'<{_VIEW}> <{KR.tripleCount}> "{count}" .\n'.encode())
    return Pushed(sent, len(local_runs) + len(others), count)


def _require_tombstones(server: Endpoint, store: Store) -> None:
    """Refuse a store that lacks one of the server's tombstones, as it would put the person back."""
    honoured = {name for (name,) in server.select(f"SELECT ?name {{ <{_VIEW}> kr:honours ?name }}")}
    if honoured - set(store.tombstones()):
        raise Refusal(
            "A participant has been forgotten on the server, and not in this store. "
            "Merge with the store that forgot them, or copy its folder `tombstones`, then push again."
        )
