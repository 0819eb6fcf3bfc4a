"""The signal that a step of a run gave for one recording. The store keeps only its hash, so it is fetched or remade."""

import json
from collections.abc import Mapping
from pathlib import Path

from kr.engine.covariates import Covariates, key_of
from kr.engine.dyads import is_dyadic
from kr.engine.execution import Context
from kr.engine.per_recording import RecordingJob, entering
from kr.engine.settings import recorded_plan
from kr.engine.signals import fingerprint, fingerprint_gaps, load_signal
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, listing, unknown
from kr.planning.checks import make_plan
from kr.planning.plan import Plan, Source
from kr.planning.study import RecordingEntry
from kr.reproduction.guesses import former_guesses
from kr.reproduction.locate import locate, remembered
from kr.runs.addresses import find_universe
from kr.runs.recorded import RecordedRun, Stage, Universe
from kr.store.cache import Cache
from kr.store.log import Store
from kr.store.migrations import FORMAT_VERSION
from kr.terms import IRI, KR, PROV
from kr.values.recording import Recording


def read_signal(
    run: RecordedRun,
    store: Store,
    address: str,
    keys: Mapping[str, object],
    universe_name: str | None,
    folders: list[Path],
) -> Recording:
    """The signal `STEP` or `STEP.OUTPUT` of the one recording that has these `keys`.

    `folders` hold the raw files, which are needed only if the cache lacks the signal.
    """
    universe = find_universe(run, universe_name)
    plan = make_plan(recorded_plan(run.record, run.catalogue), run.described, enforce=False)
    source = _find_source(plan, universe, address)
    recording = _find_recording(plan.study.recordings, keys)
    source = entering(source, recording)
    stage = next(stage for stage in universe.stages if stage.iri.leaf == source.stage.id)
    entity = stage.iri.child("on", recording.name, source.output)
    if entity not in run.graph.facts:
        raise _left_out(stage, recording)
    sources, known = Sources(Cache(store.root / "cache")), remembered(store, run.study_iri)
    sources.guesses = former_guesses(run.record.commit, plan.study, store)
    with Workers(1) as workers:
        cached = _from_cache(run, entity, Context(plan, sources, Covariates(plan.study.design, {}), workers))
        if cached:
            return cached
        _find_raw_files(plan, source, recording, folders, known, sources, workers)
        context = Context(plan, sources, sources.covariates(plan.study), workers)
        remade = RecordingJob(context, recording).signal(source)
    sources.cache.trim()
    if not remade or not _is_as_recorded(stage, entity, *remade[1:]):
        raise Refusal(
            f"Step {stage.name} no longer gives the signal that run {run.id} recorded for {recording.name}. "
            f"`kr reproduce {run.id}` says what has changed."
        )
    return remade[2]


def _find_source(plan: Plan, universe: Universe, address: str) -> Source:
    planned = {stage.id: stage for stage in plan.stages}
    signals: dict[str, Source] = {}
    for recorded in universe.stages:
        stage = planned[recorded.iri.leaf]
        for output in stage.kinds:
            if plan.catalogue.is_a(stage.kind(output), KR.Signal):
                name = f"{recorded.name}.{output}" if recorded.name in signals else recorded.name
                signals[name] = Source(stage, output)
    for name, source in signals.items():
        if address in (name, f"{name}.{source.output}"):
            return source
    if any(address in (o.address, o.full_address) for stage in universe.stages for o in stage.outputs.values()):
        raise Refusal(f"{address} gives a table, not a signal. These steps give signals: {listing(signals) or 'none'}.")
    raise unknown("signal", address, signals)


def _find_recording(recordings: list[RecordingEntry], keys: Mapping[str, object]) -> RecordingEntry:
    matching = recordings
    for column, wanted in keys.items():
        if not any(column in recording.keys for recording in recordings):
            columns = dict.fromkeys(name for recording in recordings for name in recording.keys)
            raise Refusal(f"This study's recordings have no {column}. They are told apart by: {listing(columns)}.")
        offered = dict.fromkeys(recording.keys[column] for recording in matching if column in recording.keys)
        value = str(wanted)
        if value not in offered:  # sub-01 and 01 are one person
            value = next((known for known in offered if key_of(column, known) == key_of(column, value)), value)
        if value not in offered:
            raise unknown(column, value, offered)
        matching = [recording for recording in matching if recording.keys.get(column) == value]
    if len(matching) > 1:
        columns = dict.fromkeys(name for recording in matching for name in recording.keys if name != "recording")
        differing = [name for name in columns if len({recording.keys.get(name) for recording in matching}) > 1]
        names = listing((recording.name for recording in matching), 6)
        raise Refusal(f"{len(matching)} recordings fit: {names}. Say which {listing(differing) or 'recording'}.")
    return matching[0]


def _left_out(stage: Stage, recording: RecordingEntry) -> Refusal:
    earlier = {step.iri for step in stage.chain}
    for exclusion in stage.run.all_left_out:
        is_whole = exclusion.what in ("recording", "participant")
        if is_whole and exclusion.stage in earlier and exclusion.execution.leaf == recording.name:
            return Refusal(f"Recording {recording.name} was left out at step {exclusion.step}. {exclusion.reason}")
    return Refusal(f"Step {stage.name} gave no signal for recording {recording.name}.")


def _from_cache(run: RecordedRun, entity: IRI, context: Context) -> Recording | None:
    """By the key that the run recorded, so that neither the raw files nor today's code play a part."""
    key = run.graph.one(run.graph.need(entity, PROV.wasGeneratedBy), KR.cacheKey, "")
    # The key names a file, and an imported record may hold any text. An older format's entries are laid out otherwise.
    if not key.isalnum() or run.record.commit.format_version != FORMAT_VERSION:
        return None
    execution = context.recall(key, {})
    product = execution.products.get(entity.leaf) if execution else None
    if not product or product.digest != run.graph.one(entity, KR.digest):
        return None
    return load_signal(context.sources.cache, json.loads(product.signal))


def _find_raw_files(
    plan: Plan,
    source: Source,
    recording: RecordingEntry,
    folders: list[Path],
    known: list[Path],
    sources: Sources,
    workers: Workers,
) -> None:
    """Make the files readable through `sources`. `known` are the folders in which the store last saw them."""
    needs_partner = any(map(is_dyadic, (source.stage, *source.stage.upstream)))
    recordings = plan.study.recordings if needs_partner else [recording]
    files = list(dict.fromkeys([*(file for entry in recordings for file in entry.files), *plan.study.covariates]))
    cause = f"The cache does not hold this signal of {recording.name}, so it must be computed again."
    try:
        changed = locate(files, folders or known, sources, workers, follow_links=bool(known))
    except Refusal as refusal:
        raise Refusal(f"{cause} {refusal.cause.replace('--data', '`data=`')}") from None
    if changed:
        paths = listing(file.path for file in changed)
        raise Refusal(
            f"{cause} Raw files have changed since the run: {paths}. Name the originals' folder with `data=`."
        )


def _is_as_recorded(stage: Stage, entity: IRI, digest: str, signal: Recording) -> bool:
    """The same bits or, as on another machine, within the tolerance that a reproduction allows."""
    graph = stage.run.graph
    if digest == graph.one(entity, KR.digest):
        return True
    tolerance = max(earlier.inherited(KR.signalTolerance) or 0 for earlier in stage.chain)
    return max(fingerprint_gaps(graph.need(entity, KR.fingerprint), fingerprint(signal)).values()) <= tolerance
