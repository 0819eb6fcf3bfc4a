"""One call of a step's function, through the cache."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from kr import digest
from kr.engine.calling import call_function, complete
from kr.engine.covariates import Covariates
from kr.engine.dyads import is_dyadic, pairing_parameter, partners
from kr.engine.environment import environment
from kr.engine.signals import fingerprint, header_text, preview, save_signal
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, StepFailure, located, without_folders
from kr.planning.decisions import decision_table
from kr.planning.plan import Plan, Stage
from kr.planning.planned_trials import planned_trials
from kr.planning.rules import unenforced
from kr.planning.study import RecordingEntry
from kr.terms import IRI, KR
from kr.values.comparison import COMPARISON, pack_comparisons
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import columns_of, pack
from kr.values.recording import Recording


@dataclass
class Product:
    """One output of one execution. `packed` is the table itself or a signal's preview; `signal` is its header.

    `comparisons` says what each of a table's rows tests.
    """

    digest: str
    packed: bytes
    signal: bytes = b""
    fingerprint: str | None = None
    quantity: str | None = None
    comparisons: bytes = b""


_ATTACHED = ("packed", "signal", "comparisons")


def _table_product(table: Any) -> Product:
    packed = pack(columns_of({name: table[name] for name in table if name != COMPARISON}))
    comparisons = pack_comparisons(table[COMPARISON]) if COMPARISON in table else b""
    return Product(digest.of_bytes(packed), packed, comparisons=comparisons)


@dataclass
class Execution:
    """`outcome` has what the step said, without its outputs."""

    key: str
    products: dict[str, Product]
    outcome: Outcome
    started: datetime
    ended: datetime
    cached: bool = False
    seed: int | None = None


@dataclass
class Context:
    """What all executions of a run share."""

    plan: Plan
    sources: Sources
    covariates: Covariates
    workers: Workers

    @cached_property
    def environments(self) -> dict[IRI, str]:
        """For each kind of step, the key of the code and libraries that compute it."""
        return {kind.node: environment([kind]).key for kind in {stage.step.type for stage in self.plan.stages}}

    @cached_property
    def partners(self) -> dict[RecordingEntry, RecordingEntry]:
        stage = next(filter(is_dyadic, self.plan.stages))
        with located(*stage.step.at, str(pairing_parameter(stage))):
            return partners(self.plan.study, self.covariates)

    @cached_property
    def planned_trials(self) -> dict[RecordingEntry, dict[str, int]]:
        return planned_trials(self.plan.study)

    def facts(self, stage: Stage, recording: RecordingEntry | None) -> dict[str, Any]:
        study = self.plan.study
        seeded = [self.plan.analysis.settings["seed"], stage.step.name, recording and recording.name]
        known: dict[str, Callable[[], Any]] = {
            "design": lambda: study.design,
            "regions": lambda: study.regions,
            "probe": lambda: study.probe,
            "waived": lambda: unenforced(self.plan, stage.step),
            "anatomy": lambda: study.anatomy,
            "covariates": lambda: self.covariates.of_row(recording.keys) if recording else {},
            "keys": lambda: recording.keys if recording else {},
            "planned_trials": lambda: self.planned_trials[recording] if recording else {},
            "partner": lambda: None,  # a dyad's job hands it over, as an input
            "strangers": lambda: None,  # likewise
            "decisions": lambda: decision_table(self.plan.catalogue),
            "seed": lambda: int(digest.of_data(seeded)[:8], 16),
        }
        # Any other fact is the study file's key of that name.
        return {
            name: known[name]() if name in known else study.declared.get(name, {}) for name in stage.step.type.facts
        }

    def call(
        self, stage: Stage, arguments: dict[str, Any], inputs: Callable[[], dict[str, Any]], of: str | None = None
    ) -> Outcome:
        """Compute. `of` names the recording, for messages."""
        step = stage.step
        values = inputs()
        self.workers.prepare([step.type])
        try:
            with located(*step.at):
                outcome = call_function(step.type, arguments | values)
        except Refusal as refusal:
            refusal.cause = f"Recording {of}: {refusal.cause}" if of else refusal.cause
            raise
        except Exception as error:
            where = f" on recording {of}" if of else ""
            cause = without_folders(str(error))  # the message is recorded, and goes into exports
            raise StepFailure(f"Step {step.name} failed{where}: {type(error).__name__}: {cause}") from error
        if step.type.plugin:
            self._hold_to_contract(stage, outcome)
        with located(*step.at):
            return complete(step.type, arguments, outcome)

    def _hold_to_contract(self, stage: Stage, outcome: Outcome) -> None:
        catalogue = self.plan.catalogue
        for name, value in outcome.outputs.items():
            if name not in stage.kinds:
                raise StepFailure(f"Step {stage.step.name} gave '{name}', which its Turtle block does not declare.")
            if catalogue.is_a(stage.kind(name), KR.Signal):
                fits = (
                    isinstance(value, Recording)
                    and catalogue.signal_kinds.get(value.quantity) in stage.kinds[name].values()
                )
            else:
                fits = hasattr(value, "keys")
            if not fits:
                raise StepFailure(f"Step {stage.step.name} must give {catalogue.label(stage.kind(name))} as '{name}'.")

    def key(self, stage: Stage, arguments: dict[str, Any], content: Any) -> str:
        """The cache key. `content` identifies the inputs."""
        return digest.of_data([stage.step.type.node, arguments, content, self.environments[stage.step.type.node]])

    def recall(self, key: str, arguments: dict[str, Any]) -> Execution | None:
        started = datetime.now(UTC)
        if not (entry := self.sources.cache.get(key)):
            return None
        (described, said), attachments = entry
        parts, products = iter(attachments), {}
        for name, fields in described.items():
            products[name] = Product(**fields | {attached: next(parts) for attached in _ATTACHED})
        outcome = Outcome(**said | {"exclusions": [Exclusion(**exclusion) for exclusion in said["exclusions"]]})
        return Execution(key, products, outcome, started, datetime.now(UTC), True, arguments.get("seed"))

    def execute(
        self, key: str, arguments: dict[str, Any], compute: Callable[[], Outcome]
    ) -> tuple[Execution, dict[str, Any]]:
        """Compute and cache. Returns the execution and its outputs."""
        cache, started = self.sources.cache, datetime.now(UTC)
        clock = time.thread_time()
        outcome = compute()
        seconds = time.thread_time() - clock
        outputs, outcome.outputs = outcome.outputs, {}
        products = {}
        for name, value in outputs.items():
            if not isinstance(value, Recording):
                products[name] = _table_product(value)
            elif value.channels:
                header = header_text(value)
                products[name] = Product(
                    digest.of_bytes(header), pack(preview(value)), header, fingerprint(value), value.quantity
                )
                save_signal(cache, value, seconds)
            else:
                outcome.exclusions.append(
                    Exclusion("recording", {}, "no_channel_left", "None of its channels is left.")
                )
        described = {
            name: {k: v for k, v in vars(product).items() if not isinstance(v, bytes)}
            for name, product in products.items()
        }
        attachments = [getattr(product, attached) for product in products.values() for attached in _ATTACHED]
        cache.put(key, [described, outcome], attachments)
        return Execution(key, products, outcome, started, datetime.now(UTC), False, arguments.get("seed")), outputs
