"""Holds every file of a store against its hash, and against what the commits and receipts say must be there."""

from dataclasses import dataclass
from pathlib import Path

from kr import digest
from kr.errors import Refusal
from kr.progress import counted
from kr.store.commit import Commit
from kr.store.folder import name_of
from kr.store.log import Store

_HASHED = ("commits", "tombstones", "graphs", "files", "annotations", "vocabularies")


@dataclass(frozen=True)
class Fault:
    """A file of the store that is `altered` or `missing`, and the run or study that needs it."""

    file: str
    problem: str
    needed_by: str | None


@dataclass
class Verification:
    """True if nothing is altered or missing."""

    commits: int
    files: int
    faults: list[Fault]

    def __bool__(self) -> bool:
        return not self.faults


def verify(store: Store) -> Verification:
    """Check every file against its hash, and that none is missing."""
    if not (store.root / "format").is_file():
        raise Refusal("There is no store here.", file=str(store.root))
    first = _check(store)
    if not first:
        return _check(store)  # another process may have been rewriting it
    if store.listed("tombstones"):
        before = store.listed("commits")
        store.commits()  # finishes a forgetting that was cut short
        if before != store.listed("commits"):
            return _check(store)
    return first


def _hashed(path: Path) -> str | None:
    try:
        return digest.of_file(path)
    except FileNotFoundError:
        return None


def _check(store: Store) -> Verification:
    # Each is listed before what it names, which was written earlier, so a writer at work causes no false alarm.
    receipts = [path.name for path in store.listed("receipts")]
    paths = [path for folder in _HASHED for path in store.listed(folder)]
    hashes = {path: _hashed(path) for path in counted(paths, "Checking files")}
    sound = {path: sha256 == name_of(path) for path, sha256 in hashes.items() if sha256}
    commits = [Commit.decode(store.read(p)) for p, good in sound.items() if good and p.parent.name == "commits"]
    removed = store.names("removals")
    commits = [commit for commit in commits if commit.identity not in removed]
    present = {commit.identity for commit in commits}
    accounted = present | removed
    tombstones = {path.name for path in sound if path.parent.name == "tombstones"}
    rewritten = {name for commit in commits for name in commit.rewrote}
    needed: dict[Path, str | None] = {}
    for commit in commits:
        owner = f"run {commit.run.leaf}" if commit.run else f"study {commit.study_name}"
        superseded = rewritten if tombstones - set(commit.honours) else set()
        needed |= {path: owner for name, path in store.content_paths(commit).items() if name not in superseded}
        needed |= {store.root / "tombstones" / name: owner for name in commit.honours}
        needed |= {store.commit_path(name): owner for name in commit.parents if name not in accounted}
    for name in set(receipts) - accounted:
        run = store.run_of(name)
        needed[store.commit_path(name)] = f"run {run}" if run else needed.get(store.commit_path(name))
    problems = {path: "altered" for path, good in sound.items() if not good}
    problems |= {path: "missing" for path in needed if not path.exists()}
    faults = [Fault(p.relative_to(store.root).as_posix(), problems[p], needed.get(p)) for p in sorted(problems)]
    return Verification(len(present), len(sound), faults)
