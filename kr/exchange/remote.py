"""Stores that share a server. Each push adds its own work, and makes the view anew from everybody's."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pyoxigraph as ox

from kr.errors import Refusal, listing, unknown
from kr.exchange.server_archives import Archives, SharedTombstone, archive_name
from kr.exchange.withholding import for_server, has_identifying_columns
from kr.progress import counted, doing
from kr.query.endpoint import Endpoint
from kr.query.index import open_view
from kr.store.annotations.files import is_forgotten, retractions
from kr.store.annotations.placing import Placer
from kr.store.annotations.record import Annotation
from kr.store.commit import Commit, Draft, StoredGraph, parse
from kr.store.erasure.rewriting import cleaned
from kr.store.erasure.tombstone import Tombstone
from kr.store.identities import is_minted
from kr.store.log import Store
from kr.store.record import Record
from kr.terms import DATA, IRI, KR

_VIEW = DATA.child("view")


@dataclass
class Pushed:
    """What a push did. `sent` are the runs that the server lacked, or held with a forgotten participant."""

    sent: list[str]
    runs: int
    triples: int


def fetch_run(url: str, name: str | None = None, timeout_s: float | None = None) -> Draft:
    """The server's run with this IRI, id or part of an id, or its latest of this analysis; by default, its latest."""
    archives = Archives(Endpoint(url, timeout_s))
    entries = archives.runs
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
    return archives.draft(matches[0])


class _Joined(Store):
    """Some of a store's commits, and drafts from elsewhere, for reading only. `root` is for its index."""

    def __init__(self, root: Path, local: Store, kept: list[Commit], drafts: list[Draft]) -> None:
        super().__init__(root)
        self.local, self.joined = local, sorted(local.resolved(kept, drafts), key=lambda commit: commit.time)
        self.content = {name: content for draft in drafts for name, content in draft.content.items()}
        self.shared_annotations: list[Annotation] = []

    def commits(self) -> list[Commit]:
        return list(self.joined)

    def annotations(self) -> list[Annotation]:
        return self.shared_annotations

    def listed(self, folder: str) -> list[Path]:
        return self.local.listed(folder) if folder == "vocabularies" else super().listed(folder)

    def packed(self, graph: StoredGraph) -> bytes:
        return self.content.get(graph.digest) or self.local.packed(graph)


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


def _as_draft(store: Store, commit: Commit) -> Draft:
    """A stored commit with its content, under its study's present IRI."""
    draft = Draft(replace(commit, graphs=[], files=[], stored=None, study_name=commit.as_stored.study_name))
    for graph in commit.graphs:
        draft.add_as_read(graph, store.packed(graph))
    for name in commit.files:
        draft.add_file(store.file(name))
    return draft


class _Push:
    """`outgoing` has each commit that may not go to the server, or into its view, as it lies in the store."""

    def __init__(self, store: Store, archives: Archives) -> None:
        self.store, self.archives = store, archives
        self.local = {archive_name(commit): commit for commit in store.commits()}
        self.fetched = {name: archives.draft(name) for name in archives.commit_names if name not in self.local}
        self.joined = store.resolved(list(self.local.values()), list(self.fetched.values()))
        self.studies = {archive_name(commit): commit.study for commit in self.joined}
        self.own_tombstones = {
            name: SharedTombstone(stone, [key for key, commit in self.local.items() if stone.is_of(commit)])
            for name, stone in store.tombstones().items()
        }
        self.tombstones = archives.tombstones() | self.own_tombstones
        self.outgoing: dict[str, Draft] = {}
        self._hold_back()

    def _placed(self, shared: SharedTombstone) -> Tombstone:
        """The tombstone, with the IRI that its study has among everybody's."""
        studies = (self.studies[name] for name in shared.about if name in self.studies)
        return replace(shared.tombstone, study=next(studies, shared.tombstone.study))

    def _hold_back(self) -> None:
        placed = {name: self._placed(shared) for name, shared in self.tombstones.items()}
        foreign = [stone for name, stone in placed.items() if name not in self.own_tombstones]

        @cache
        def identifies(graph: StoredGraph, study: IRI) -> bool:
            return has_identifying_columns(parse(self.store.quads(graph)), study)

        for name, commit in self.local.items():
            withholds = commit.status == KR.Failed or any(identifies(g, commit.study) for g in commit.descriptions)
            if foreign or withholds:
                self._revise(name, _as_draft(self.store, commit), foreign)
        for name, draft in self.fetched.items():
            self._revise(name, draft, list(placed.values()))

    def _revise(self, name: str, draft: Draft, tombstones: list[Tombstone]) -> None:
        draft.commit.known_as = self.studies[name]
        if (revised := for_server(cleaned(draft, tombstones))) is not draft:
            self.outgoing[name] = revised

    def send(self) -> list[str]:
        """Tombstones go first, so that any later push finishes the work of one that was cut short."""
        for name, shared in self.own_tombstones.items():
            self.archives.put_tombstone(name, shared)
        present, sent = set(self.archives.commit_names), []
        due = [name for name, commit in self.local.items() if name not in present or commit.honours]
        for name in counted(dict.fromkeys([*due, *self.outgoing]), "Sending runs"):
            draft = self.outgoing.get(name) or _as_draft(self.store, self.local[name])
            if not draft.commit.run:
                self.archives.put_description(draft)
            elif self.archives.put_run(Record.drafted(draft)):
                sent.append(name)
        return sent

    def _share_annotations(self, joined: _Joined) -> list[Annotation]:
        """Send everybody's, less those that anybody retracted and those that concern someone forgotten."""
        theirs, retracted = self.archives.annotations()
        retracted |= retractions(self.store)
        local, placer = Placer(self.store, self.store.commits()), Placer(joined, joined.commits())
        # The server has each run under the IRI that its study has in the store that sent it.
        ours = [a.of_study(commit.study) for a in self.store.annotations() if (commit := local.commit_of(a.target))]
        everybodys = {annotation.iri.leaf: annotation for annotation in (*ours, *theirs)}
        tombstones = [self._placed(shared) for shared in self.tombstones.values()]
        if tombstones:
            retracted |= {name for name, a in everybodys.items() if is_forgotten(a, placer, tombstones)}
        kept = [annotation for name, annotation in everybodys.items() if name not in retracted]
        self.archives.put_annotations(kept, retracted)
        return kept

    @doing("Making the view")
    def view(self) -> bytes:
        """It has everybody's annotations, which are sent once the runs that they are held against are known."""
        kept = [commit for name, commit in self.local.items() if name not in self.outgoing]
        drafts = list((self.fetched | self.outgoing).values())
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            joined = _Joined(Path(folder), self.store, kept, drafts)
            joined.shared_annotations = self._share_annotations(joined)
            is_own = {a.iri for a in joined.shared_annotations} == {a.iri for a in self.store.annotations()}
            view = open_view(self.store if is_own and not drafts else joined, "current")
            return view.dump(format=ox.RdfFormat.N_TRIPLES, from_graph=ox.DefaultGraph()) or b""


def _unarchived_studies(server: Endpoint, commits: list[Commit]) -> bytes:
    """The triples of studies that kr 0.1.0 put into the view alone, as they had no run."""
    known = {study for commit in commits for study in (commit.study, commit.as_stored.study)}
    in_view = (IRI(study) for (study,) in server.select("SELECT ?study { ?study a kr:Study }"))
    triples = b""
    for study in (study for study in in_view if study not in known and not is_minted(study)):
        own = f'FILTER (STRSTARTS(CONCAT(STR(?s), "/"), {ox.Literal(f"{study}/")}))'
        quads = server.ask(f"CONSTRUCT {{ ?s ?p ?o }} WHERE {{ ?s ?p ?o {own} }}").parsed()
        triples += ox.serialize((quad.triple for quad in quads), format=ox.RdfFormat.N_TRIPLES) or b""
    return triples


def _require_tombstones(server: Endpoint, known: set[str]) -> None:
    """kr 0.1.0 left only a tombstone's name on the server. A store that lacks it would put the person back."""
    honoured = {name for (name,) in server.select(f"SELECT ?name {{ <{_VIEW}> kr:honours ?name }}")}
    if honoured - known:
        raise Refusal(
            "A participant has been forgotten on the server by kr 0.1.0, and not in this store. "
            "Push from the store that forgot them, or copy its folder `tombstones`, then push again."
        )


def push(store: Store, url: str, timeout_s: float | None = None) -> Pushed:
    """Send what the server lacks, then replace its view. A push that is cut short can simply be repeated."""
    if not store.commits():
        raise Refusal(f"The store {store.root} is empty, so there is nothing to push.")
    server = Endpoint(url, timeout_s)
    _require_room(server)
    work = _Push(store, Archives(server))
    _require_tombstones(server, set(work.tombstones))
    sent = work.send()
    triples = work.view() + _unarchived_studies(server, work.joined)
    triples += "".join(f'<{_VIEW}> <{KR.honours}> "{name}" .\n' for name in work.tombstones).encode()
    count = triples.count(b"\n") + 1
    # The count goes first: it marks as kr's own whatever part of the view a broken upload leaves.
    server.put(server.view_graph, f'<{_VIEW}> <{KR.tripleCount}> "{count}" .\n'.encode() + triples)
    return Pushed(sent, sum(bool(commit.run) for commit in work.joined), count)
