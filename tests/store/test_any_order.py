"""Three labs add, edit, run, rename, annotate, forget, export, import and merge in a random order, held against a plain model."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from kr import Project, digest
from kr.errors import Refusal
from kr.query.index import Reader
from kr.query.view_graphs import View
from kr.terms import PREFIXES
from tests.store.labs import CHANNELS, DOSED, RECORDED, REGIONAL, Lab, merge, snirf
from tests.store.test_forgetting import everything

TEMPLATE_ID = "7d444840-9dc0-11d1-b245-5ffdce74fad2"
JOINS = """SELECT DISTINCT ?run ?claim ?channel {
  ?e kr:verdict ?verdict ; kr:run ?run ; kr:hypothesis/kr:claim ?claim ; kr:result/kr:region/kr:hasChannel/rdfs:label ?channel }"""
DOSES = """SELECT DISTINCT ?run ?who ?dose {
  ?r kr:step "people" ; kr:run ?run ; kr:participant ?p . ?p rdfs:label ?who ; kr:dose ?dose }"""
STUDIES = "SELECT ?title ?label ?claim { ?s a kr:Study ; kr:title ?title ; rdfs:label ?label ; kr:hasHypothesis/kr:claim ?claim }"
NOTES = """SELECT ?text ?title ?who {
  ?a oa:bodyValue ?text ; kr:study/kr:title ?title ; oa:hasTarget ?target OPTIONAL { ?target kr:participant ?person }
  BIND (STRAFTER(STR(COALESCE(?person, ?target)), "/participant/") AS ?who) }"""
MARKED = "SELECT ?run { ?run a kr:Run ; kr:outdated true ; kr:outdatedBecause ?reason }"


@dataclass(frozen=True)
class Event:
    """A description or a run: when it was made, and from which state of its lab's files."""

    time: int
    lab: Lab
    analysis: str | None = None

    def read(self, lab):
        """What its analysis reads of a lab's files."""
        if self.analysis == "recorded":
            return lab.people, lab.region, lab.claim, lab.take
        return (lab.people, lab.region, lab.claim) if self.analysis == "regional" else (lab.people, lab.dose_offset)


@dataclass(frozen=True)
class Note:
    """On a lab's person, or on their row in a run."""

    text: str
    id: str
    lab: int
    person: str
    run: str | None


@dataclass
class Copy:
    """A store, and what it must hold. `people` are those of each run, and `forgotten` are pairs of lab and person."""

    project: Project
    events: dict = field(default_factory=dict)
    people: dict = field(default_factory=dict)
    forgotten: set = field(default_factory=set)
    notes: set = field(default_factory=set)
    retracted: set = field(default_factory=set)

    def kept_notes(self):
        return {note for note in self.notes - self.retracted if (note.lab, note.person) not in self.forgotten}

    def latest(self):
        events = sorted(self.events.values(), key=lambda event: event.time)
        return {event.lab.number: event.lab for event in events}

    def select(self, query, scope="current"):
        solutions = VIEWS[scope].open(View.of(self.project.store, scope), None).query(query, prefixes=PREFIXES)
        return [[term.value for term in row] for row in solutions]

    def take(self, name, event, people):
        self.events[name] = event
        self.people[name] = people & self.people.get(name, people)

    def without_forgotten(self, run):
        return {who for who in self.people[run] if (self.events[run].lab.number, who) not in self.forgotten}


VIEWS = {"current": Reader(), "history": Reader()}


class World:
    def __init__(self, seed):
        self.random, self.clock, self.exports, self.done = random.Random(seed), count(), [], Counter()
        # Two copied one template, and one has no id.
        self.annotating = random.Random(seed)
        self.labs = [Lab(0, TEMPLATE_ID, take=0), Lab(1, TEMPLATE_ID), Lab(2, take=0)]
        self.copies = [Copy(Project(f"store{number}")) for number in range(3)]

    def step(self):
        number = self.random.randrange(3)
        action = self.random.choice(
            ["add", "edit", "edit", "run", "run", "rename", "forget", "export", "import_", "import_", "merge"]
        )
        if not self.copies[number].events:
            action = "run"
        if getattr(self, action)(number, self.copies[number]) is not False:
            self.done[action] += 1
            self.check(self.copies[number])
        action = self.annotating.choice(["annotate", "annotate", "retract", None])
        if action and self.copies[number].people and getattr(self, action)(self.copies[number]) is not False:
            self.done[action] += 1

    def annotate(self, copy):
        run = self.annotating.choice(sorted(copy.people, key=lambda run: copy.events[run].time))
        lab, recorded = copy.events[run].lab.number, copy.project.get_run(run)
        step = "people" if "people" in recorded.steps else "regions"
        people = list(recorded.columns(step)["participant"])
        person = self.annotating.choice(sorted(set(people) & set(copy.latest()[lab].people)))
        on_row, text = self.annotating.random() < 0.5, f"Note {self.done['annotate']}."
        target = f"{step}/{people.index(person)}" if on_row else person
        [made] = copy.project.annotate(target, note=text, run=run)
        copy.notes.add(Note(text, made.id, lab, person, run if on_row else None))

    def retract(self, copy):
        if not copy.kept_notes():
            return False
        note = self.annotating.choice(sorted(copy.kept_notes(), key=lambda note: note.text))
        copy.project.annotate(retract=note.id)
        copy.retracted.add(note)

    def add(self, number, copy):
        added = copy.project.add(self.labs[number].write())
        if added.changed:
            time = next(self.clock)
            copy.events[time] = Event(time, self.labs[number])

    def edit(self, number, copy):
        lab, mark = self.labs[number], next(self.clock)
        edits = {
            "goal": f"Goal {mark}.",
            "height": 100 + mark,
            "claim": self.random.choice(["It rises.", "It grows."]),
            "region": tuple(self.random.sample(CHANNELS, self.random.randint(1, 2))),
            "dose_offset": self.random.randrange(2),
            "take": None if lab.take is None else 1 - lab.take,
        }
        self.labs[number] = replace(lab, **dict([self.random.choice(list(edits.items()))]))
        self.add(number, copy)

    def rename(self, number, copy):
        self.labs[number] = replace(self.labs[number], name=self.random.choice(["recordings", "pilot", "main"]))
        self.add(number, copy)

    def run(self, number, copy):
        lab = self.labs[number]
        analysis = self.random.choice([REGIONAL, DOSED, REGIONAL if lab.take is None else RECORDED])
        run = copy.project.run(analysis, lab.write(), jobs=1)
        self.done[run.analysis] += 1
        copy.take(run.iri, Event(next(self.clock), lab, run.analysis), set(lab.people))

    def forget(self, number, copy):
        """In any study that the store has. Its lab then takes the person out of its files."""
        title, label, _ = self.random.choice(sorted(copy.select(STUDIES)))
        owner = int(title[-1])
        lab = self.labs[owner]
        described = {
            who
            for (who,) in copy.select(f'SELECT ?who {{ ?s kr:title "{title}" ; kr:hasParticipant/rdfs:label ?who }}')
        }
        if len(lab.people) <= 4:
            return False
        person = self.random.choice(sorted(described & set(lab.people)))
        copy.project.forget(person, study=label)
        copy.forgotten.add((owner, person))
        self.labs[owner] = replace(lab, people=tuple(who for who in lab.people if who != person))
        self.add(owner, self.copies[owner])

    def export(self, number, copy):
        run = self.random.choice(sorted(copy.people, key=lambda run: copy.events[run].time))
        file = copy.project.export(f"export{len(self.exports)}.nq", run=run)
        self.require_gone(copy, file.read_bytes())
        notes = {note for note in copy.kept_notes() if note.lab == copy.events[run].lab.number}
        notes = {note for note in notes if note.run in (None, run) and note.person in copy.people[run]}
        self.exports.append((file, run, copy.events[run], copy.without_forgotten(run), notes))

    def import_(self, number, copy):
        if not self.exports:
            return False
        file, run, event, people, notes = self.random.choice(self.exports)
        try:
            copy.project.import_(file)
        except Refusal:
            # Only one of the two copies has forgotten someone in this version of the study.
            same_version = [other for other in copy.events.values() if other.lab == event.lab]
            assert same_version and any(lab == event.lab.number for c in self.copies for lab, _ in c.forgotten)
            return False
        copy.take(run, event, people)
        copy.notes |= notes

    def merge(self, number, copy):
        source = self.random.choice([other for other in self.copies if other is not copy])
        if not source.events:
            return False
        merge(source.project.store.root, copy.project.store.root)
        copy.events |= source.events
        copy.forgotten |= source.forgotten
        copy.notes |= source.notes
        copy.retracted |= source.retracted
        for run, people in source.people.items():
            copy.take(run, source.events[run], people)

    def require_gone(self, copy, content):
        for number, person in copy.forgotten:
            lab = self.labs[number]
            secrets = [lab.value(person, channel) for channel in CHANNELS]
            secrets += [replace(lab, dose_offset=offset).dose(person) for offset in range(2)]
            secrets += [digest.of_bytes(snirf(number, person, take)) for take in range(2) if lab.take is not None]
            assert not [secret for secret in secrets if f'"{secret}"'.encode() in content]

    def check(self, copy):
        latest, studies = copy.latest(), copy.select(STUDIES)
        # Each study is there once, as it was last described, and no two can be mistaken.
        stated = sorted((title, label.partition("@")[0], claim) for title, label, claim in studies)
        assert stated == sorted((f"lab{lab.number}", lab.name, lab.claim) for lab in latest.values())
        assert len({label for _, label, _ in studies}) == len(studies)
        self.check_joins(copy)
        self.check_notes(copy)
        self.check_outdated(copy, latest)
        for run in copy.people:  # nobody else's data has gone
            lab, recorded = copy.events[run].lab, copy.project.get_run(run)
            is_table = recorded.analysis != "recorded"
            first = recorded.columns(recorded.steps[0] if is_table else "betas")
            assert set(first["participant"]) >= copy.without_forgotten(run)
            assert not is_table or all(0 < value - 1 - lab.number < 1 for value in first["estimate"])
        self.require_gone(copy, everything(copy.project.store.root))

    def check_notes(self, copy):
        """Each is there once, on its own lab's person or on that person's row, and the others have left no trace."""
        kept = copy.kept_notes()
        assert sorted(copy.select(NOTES, "history")) == sorted([n.text, f"lab{n.lab}", n.person] for n in kept)
        content = everything(copy.project.store.root)
        assert not [note for note in copy.notes - kept if note.text.encode() in content]

    def check_joins(self, copy):
        for scope in VIEWS:
            joined = {}
            for run, claim, channel in copy.select(JOINS, scope):
                joined.setdefault(run, set()).add((claim, channel))
            for run, pairs in joined.items():
                lab = copy.events[run].lab
                assert pairs == {(lab.claim, channel) for channel in lab.region}
            for run, who, dose in copy.select(DOSES, scope):
                assert float(dose) == float(copy.events[run].lab.dose(who))
            self.done["joins"] += len(joined)
        assert set(joined) == {run for run in copy.people if copy.events[run].analysis != "dosed"}

    def check_outdated(self, copy, latest):
        marked = {run for (run,) in copy.select(MARKED, "history")}
        for run in copy.people:
            event = copy.events[run]
            has_changed = event.read(event.lab) != event.read(latest[event.lab.number])
            has_forgotten = any((event.lab.number, who) in copy.forgotten for who in event.lab.people)
            if has_changed or has_forgotten:
                assert run in marked
            elif copy.people[run] == set(
                event.lab.people
            ):  # else it came in an export from a store that forgot someone
                assert run not in marked


def explore(seed, steps):
    world = World(seed)
    for _ in range(steps):
        world.step()
    assert all(copy.project.verify() for copy in world.copies if Path(copy.project.store.root).exists())
    return world.done


def test_no_order_of_work_joins_falsely_loses_data_or_keeps_the_forgotten():
    done = explore(seed=1, steps=30)
    assert {"edit", "run", "rename", "forget", "export", "import_", "merge", "joins", "recorded"} <= set(+done)
    assert done["annotate"] > done["retract"] > 0
