"""Decides which stored study a description continues, or that it begins a new one."""

from dataclasses import dataclass
from pathlib import Path

from kr.annotation.study_id import fresh_id
from kr.errors import Refusal, listing
from kr.reproduction.locate import remembered
from kr.store.identities import History, find_study, histories, is_minted, mint
from kr.store.log import Store
from kr.store.places import Place, last_seen
from kr.terms import IRI


@dataclass(frozen=True)
class Newcomer:
    """What a description shows of itself. `data` are its `data_hash`es, and `folders` are where those files lie."""

    name: str
    id: str | None
    place: Place
    data: frozenset[str]
    folders: tuple[Path, ...] = ()


def recognise(store: Store, newcomer: Newcomer, continues: str | None = None) -> IRI:
    """The IRI of its study. `continues` is the user's word for which stored study that is."""
    commits = store.commits()
    if continues is not None:
        return find_study(commits, continues)
    stored, sightings = histories(commits, store.description), last_seen(store)
    candidates = [
        _Candidate(store, history, sightings[iri].place if iri in sightings else None, newcomer)
        for iri, history in stored.items()
    ]
    continued = [candidate for candidate in candidates if candidate.is_continued()]
    if len(continued) == 1:
        return continued[0].history.iri
    if continued:
        strongest = max(candidate.weight() for candidate in continued)
        best = [candidate.history for candidate in continued if candidate.weight() == strongest]
        if len(best) > 1:
            names = listing(history.commits[-1].study_name for history in best)
            cause = f"It could be any of the studies {names}."
            raise Refusal(f"{cause} Say which, by giving `kr add` or `kr register`:  --continues STUDY", at=("study",))
        return best[0].iri
    if confused := [candidate.history for candidate in candidates if candidate.could_be_mistaken()]:
        raise _refusal(newcomer, confused)
    # From the data, so that two copies of a store that each add the study agree on it.
    iri = mint(newcomer.id or newcomer.name, sorted(newcomer.data))
    return iri if newcomer.data and iri not in stored else mint(fresh_id())


@dataclass
class _Candidate:
    """A stored study, held against the newcomer. `place` is where this copy last saw its file."""

    store: Store
    history: History
    place: Place | None
    newcomer: Newcomer

    def is_claimed(self) -> bool:
        return self.history.is_claimed_by([self.newcomer.name], [self.newcomer.id] if self.newcomer.id else [])

    def shared_data(self) -> int:
        return len(self.history.data() & self.newcomer.data)

    def is_here(self) -> bool:
        here = self.newcomer.place
        if self.place:
            return self.place.path == here.path and (here.path is not None or self.place.data == here.data)
        # kr 0.1.0 noted only the folders of the data.
        folders = [] if is_minted(self.history.iri) else remembered(self.store, self.history.iri)
        return bool(folders) and set(folders) == set(self.newcomer.folders)

    def weight(self) -> tuple[bool, int, bool, bool]:
        return self.is_claimed(), self.shared_data(), self.is_here(), self.place is not None

    def is_continued(self) -> bool:
        if self.is_claimed():
            return self.is_here() or self._awaits_its_data() or self.shared_data() > 0
        return self._is_renamed()

    def _awaits_its_data(self) -> bool:
        """A registration comes before the data, so it can share none. It counts if it did not come with a merge."""
        is_described = any(commit.descriptions for commit in self.history.commits)
        return not is_described and (self.place is not None or not is_minted(self.history.iri))

    def _is_renamed(self) -> bool:
        """Whether its file has a new name or a new id in it, but not both. A second file on the same data is no renaming."""
        newcomer, path = self.newcomer, self.place and self.place.path
        has_other_id = bool(newcomer.id and self.history.ids)
        if not (path and newcomer.place.path) or (has_other_id and newcomer.name not in self.history.names):
            return False
        if not self.is_here():
            return not path.exists() and self.shared_data() > 0
        has_no_data_to_compare = not (newcomer.data and self.history.data())
        return self.shared_data() > 0 or (has_no_data_to_compare and not has_other_id)

    def could_be_mistaken(self) -> bool:
        """Whether nothing that the newcomer states would tell the two apart."""
        counted = [commit.as_stored for commit in self.history.commits if commit.is_counted]
        if not counted:
            return False
        return (
            self.newcomer.id in self.history.ids if self.newcomer.id else self.newcomer.name == counted[-1].study_name
        )


def _refusal(newcomer: Newcomer, confused: list[History]) -> Refusal:
    names = [history.commits[-1].study_name for history in confused]
    stored = f"with this id, called {names[0]}" if newcomer.id else f"called {newcomer.name}"
    return Refusal(
        f"The store has a study {stored}, and nothing shows that this is the same one: they share no recording or "
        "table, and its file was not last seen here.\n"
        f"If this is another study, give it an id of its own, with this line in its study file:  id: {fresh_id()}\n"
        f"If it is the same study, say so once, by giving `kr add` or `kr register`:  --continues {' or '.join(names)}",
        at=("study", "id" if newcomer.id else "study"),
    )
