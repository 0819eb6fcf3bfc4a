"""Finds the thing that a user wants to annotate, and the people whom the annotation then concerns."""

import re
from dataclasses import replace
from functools import cache

from kr.errors import Refusal, listing, suggest
from kr.ontology.catalogue import Catalogue
from kr.query.annotations import names_in
from kr.query.scopes import current_descriptions, current_runs
from kr.runs.addresses import bare, find_result, run_named_in
from kr.runs.recorded import RecordedRun
from kr.store.annotations.placing import row_fingerprint, samples_of
from kr.store.annotations.record import Concerned, Target
from kr.store.commit import Commit
from kr.store.erasure.roster import Roster, key_of
from kr.store.identities import find_study, study_names
from kr.store.log import Store
from kr.store.record import find_run
from kr.terms import IRI, KR

_PARTS = {
    "participant": KR.Participant,
    "recording": KR.Recording,
    "channel": KR.Channel,
    "region": KR.Region,
    "condition": KR.Condition,
    "hypothesis": KR.Hypothesis,
    "file": KR.File,
}
KINDS = ("study", *_PARTS, "run", "step", "result")
_SHORTEST_RUN_ID = 6


def words_of(note: str) -> set[str]:
    """What could be a person's id, also within a file's name. `3` or `a` alone is taken for something else."""
    words = {
        word for pattern in (r"[^\W_]+(?:-[^\W_]+)*", r"\w+(?:[.-]\w+)*", r"\w+") for word in re.findall(pattern, note)
    }
    return {word for word in words if re.search(r"[^\W\d]", word) and (len(word) > 2 or word[-1].isdigit())}


class Targets:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self.store, self.catalogue, self.commits = store, catalogue, store.commits()
        self.descriptions = current_descriptions(self.commits)
        self._rosters: dict[IRI, Roster] = {}
        self._run, self._parts = cache(self._read_run), cache(self._parts_of)
        self._parts_in_run = cache(lambda run: self._steps(run) + self._in_tables(run))
        if not self.commits:
            raise Refusal(f"The store {store.root} has nothing to annotate yet. Begin with `kr add` or `kr run`.")

    def _read_run(self, name: str) -> RecordedRun:
        return RecordedRun(find_run(self.store, name), self.catalogue)

    def _roster(self, commit: Commit) -> Roster:
        if commit.version not in self._rosters:
            self._rosters[commit.version] = Roster(commit.study, b"".join(map(self.store.quads, commit.descriptions)))
        return self._rosters[commit.version]

    def find(self, name: str, kind: str | None, study: str | None, run: str | None, universe: str | None) -> Target:
        """`kind`, `study` and `run` choose among the things that have this name."""
        if kind not in (None, *KINDS):
            raise Refusal(f"There is no kind of target '{kind}'. {suggest(kind, KINDS)}")
        name, run = bare(name), run_named_in(name) or run
        only = find_study(self.commits, study) if study else None
        if run:
            recorded = self._run(run)
            if only not in (None, recorded.record.commit.study):
                raise Refusal(f"Run {recorded.id} is of the study {recorded.study}, not of {study}.")
            only = recorded.record.commit.study
        studies = [iri for iri in self.descriptions if only in (None, iri)]
        named = [pair for iri in studies for pair in self._parts(iri)] + self._runs(name, only, run)
        matches = _fitting(named, name, kind)
        if not matches and (latest := run or self._latest_run(only)):
            recorded = self._run(latest)
            named += self._parts_in_run(recorded)
            matches = _fitting(named, name, kind)
            if not matches and (
                kind == "result" or (not kind and (run_named_in(name) or re.fullmatch(r"[^/]+/\d+", name)))
            ):
                return self._result(recorded, name, universe)
        if not matches:
            known = sorted({target.name for _, target in named if kind in (None, target.kind)})
            raise Refusal(f"There is no {kind or 'part of a study or run called'} '{name}'. {suggest(name, known)}")
        return self._only(matches, name)

    def _only(self, matches: list[Target], name: str) -> Target:
        if len({target.study for target in matches}) > 1:
            labels = study_names(self.commits)
            choices = listing(sorted({labels[target.study] for target in matches}))
            raise Refusal(f"The studies {choices} each have a {name}. Choose with --study.")
        kinds = {target.kind for target in matches}
        if "participant" in kinds:  # a person's one recording has their name
            matches = [target for target in matches if target.kind != "recording"]
        if len(matches) > 1:
            choices = listing(f"the {target.kind} {target.name}" for target in matches)
            raise Refusal(f"'{name}' could be {choices}. Choose with --kind, or give the whole name.")
        return matches[0]

    def _parts_of(self, study: IRI) -> list[tuple[set[str], Target]]:
        """The study and its parts, each with the names that it answers to."""
        commit = self.descriptions[study]
        roster, label = self._roster(commit), commit.study_name
        whole = Target(study, "study", label, study, commit.version.leaf)
        named = [({label, commit.as_stored.study_name, commit.study_id or label, study}, whole)]
        for kind, its_class in _PARTS.items():
            samples = samples_of(roster, kind) if kind in ("participant", "recording") else {}
            parts = roster.graph.instances(its_class)
            if kind == "channel":  # a study of tables describes only those of its regions
                parts = [iri for iri in roster.graph.facts if iri == study.child(kind, iri.leaf)]
            for iri in parts:
                name = roster.graph.one(iri, KR.path, iri.leaf)
                names = {name, iri, name.rpartition("/")[2]} if kind == "file" else {name, iri}
                if kind == "participant":
                    names.add(f"sub-{key_of(name)}")
                fingerprints = tuple(sorted(samples.get(iri, ())))
                named.append((names, replace(whole, iri=iri, kind=kind, name=name, fingerprints=fingerprints)))
        return named

    def _latest_run(self, study: IRI | None) -> IRI | None:
        return next((c.run for c in reversed(current_runs(self.commits)) if study in (None, c.study)), None)

    def _runs(self, name: str, study: IRI | None, chosen: str | None) -> list[tuple[set[str], Target]]:
        """A run answers to its id, or the start or end of that, and the current one of an analysis to its name."""
        current = {self._run(chosen).iri} if chosen else {commit.run for commit in current_runs(self.commits)}
        named = []
        for run, commit in {commit.run: commit for commit in self.commits if study in (None, commit.study)}.items():
            if run:
                names = {run, run.leaf, str(commit.analysis)} if run in current else {run, run.leaf}
                if len(name) >= _SHORTEST_RUN_ID and (run.leaf.startswith(name) or run.leaf.endswith(name)):
                    names.add(name)
                named.append((names, _in_run(commit, run, "run", run.leaf)))
        return named

    def _steps(self, run: RecordedRun) -> list[tuple[set[str], Target]]:
        steps = {stage.step: stage.name for stage in ([] if run.failure else run.primary)}
        return [({name, iri}, _in_run(run.record.commit, iri, "step", name)) for iri, name in steps.items()]

    def _in_tables(self, run: RecordedRun) -> list[tuple[set[str], Target]]:
        """The channels, regions and conditions that only a run's rows name."""
        commit = run.record.commit
        return [
            ({iri.leaf, iri}, Target(iri, kind, iri.leaf, commit.study, commit.version.leaf))
            for iri in names_in(run.record).facts
            for kind in ("channel", "region", "condition")
            if iri == commit.study.child(kind, iri.leaf)
        ]

    def _result(self, run: RecordedRun, address: str, universe: str | None) -> Target:
        result = find_result(run, address, universe)
        fingerprint = row_fingerprint(run.record.rows(result.output.iri), result.iri)
        if not fingerprint:
            raise Refusal(f"The rows of {result.output.address} are no results. Annotate the step {result.stage.name}.")
        target = _in_run(run.record.commit, result.iri, "result", result.output.address)
        return replace(target, fingerprints=(fingerprint,))

    def concerned(self, target: Target, texts: str) -> tuple[Concerned, ...]:
        """Whoever the target belongs to, and whoever `texts` name, by the latest version of the study that has them."""
        versions = [commit for commit in self.commits if commit.study == target.study and commit.descriptions]
        own = next(commit for commit in versions if commit.version.leaf == target.version)
        owners = {key_of(name).casefold() for name in self._owners(target, self._roster(own))}
        wanted = owners | {key_of(word.casefold()) for word in words_of(texts)}
        people: dict[str, Concerned] = {}
        for commit in [own, *reversed(versions)] if wanted else ():
            roster = self._roster(commit)
            for name in roster.names - set(people):
                if key_of(name).casefold() in wanted:
                    people[name] = Concerned(name, tuple(sorted(roster.samples(name))))
        return tuple(people[name] for name in sorted(people))

    def _owners(self, target: Target, roster: Roster) -> set[str]:
        if target.kind == "result" and target.run:
            cells = find_result(self._run(target.run), target.iri).cells
            columns = ("participant", "participant_2", *roster.other_code_columns)
            return {str(cells[column]) for column in columns if column in cells}
        if target.kind == "participant":
            return {target.name}
        return {
            name
            for name, recordings in roster.recordings.items()
            if any(target.iri in (recording, *roster.graph.all(recording, KR.hasFile)) for recording in recordings)
        }


def _in_run(commit: Commit, iri: IRI, kind: str, name: str) -> Target:
    return Target(iri, kind, name, commit.study, commit.version.leaf, commit.run)


def _fitting(named: list[tuple[set[str], Target]], name: str, kind: str | None) -> list[Target]:
    return [target for names, target in named if name in names and kind in (None, target.kind)]
