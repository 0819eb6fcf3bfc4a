"""One call of a step's function, through the cache."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from kr import digest
from kr.engine.covariates import Covariates
from kr.engine.environment import environment
from kr.engine.signals import fingerprint, preview, save_signal, signal_header
from kr.engine.sources import Sources
from kr.engine.workers import Workers
from kr.errors import Refusal, StepFailure, located
from kr.planning.plan import Plan, Stage
from kr.planning.study import RecordingEntry
from kr.values.outcome import Exclusion, Outcome
from kr.values.packing import columns_of, pack
from kr.values.recording import Recording

# A signal that is computed faster than this is not worth writing and checking; it is computed again if needed.
_WORTH_SAVING_BYTES_PER_S = 400e6


@dataclass
class Product:
    """One output of one execution. `packed` is the table itself or, for a signal, its preview."""

    digest: str
    packed: bytes
    signal: dict[str, Any] | None = None
    fingerprint: str | None = None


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

    def facts(self, stage: Stage, recording: RecordingEntry | None) -> dict[str, Any]:
        study = self.plan.study
        seeded = [self.plan.analysis.settings["seed"], stage.step.name, recording and recording.name]
        known: dict[str, Callable[[], Any]] = {
            "design": lambda: study.design,
            "regions": lambda: study.regions,
            "contrasts": lambda: study.declared.get("contrasts", {}),
            "covariates": lambda: self.covariates.of_row(recording.keys) if recording else {},
            "seed": lambda: int(digest.of_data(seeded)[:8], 16),
        }
        return {name: known[name]() for name in stage.step.type.facts}

    def call(
        self, stage: Stage, arguments: dict[str, Any], inputs: Callable[[], dict[str, Any]], of: str | None = None
    ) -> Outcome:
        """Compute. `of` names the recording, for messages."""
        step = stage.step
        function = step.type.function
        values = inputs()
        self.workers.pin_threads()
        try:
            with located(*step.at):
                outcome = function(**arguments | values)
        except Refusal as refusal:
            refusal.cause = f"Recording {of}: {refusal.cause}" if of else refusal.cause
            raise
        except Exception as error:
            where = f" on recording {of}" if of else ""
            raise StepFailure(f"Step {step.name} failed{where}: {type(error).__name__}: {error}") from error
        return outcome if isinstance(outcome, Outcome) else Outcome({step.type.outputs[0].name: outcome})

    def execute(
        self, stage: Stage, arguments: dict[str, Any], content: Any, compute: Callable[[], Outcome]
    ) -> tuple[Execution, dict[str, Any]]:
        """The execution and, unless it came from the cache, its outputs. `content` identifies its inputs."""
        cache, started = self.sources.cache, datetime.now(UTC)
        key = digest.of_data([stage.step.type.node, arguments, content, environment().key])
        if entry := cache.get(key):
            (described, said), attachments = entry
            products = {
                name: Product(packed=packed, **each)
                for (name, each), packed in zip(described.items(), attachments, strict=True)
            }
            outcome = Outcome(**said | {"exclusions": [Exclusion(**each) for each in said["exclusions"]]})
            return Execution(key, products, outcome, started, datetime.now(UTC), True, arguments.get("seed")), {}
        clock = time.thread_time()
        outcome = compute()
        seconds = time.thread_time() - clock
        outputs, outcome.outputs = outcome.outputs, {}
        products = {}
        for name, value in outputs.items():
            if not isinstance(value, Recording):
                products[name] = Product(digest.of_bytes(packed := pack(columns_of(value))), packed)
            elif value.channels:
                header = signal_header(value)
                products[name] = Product(digest.of_data(header), pack(preview(value)), header, fingerprint(value))
                if value.data.nbytes < seconds * _WORTH_SAVING_BYTES_PER_S:
                    save_signal(cache, value)
            else:
                outcome.exclusions.append(
                    Exclusion("recording", {}, "no_channel_left", "None of its channels is left.")
                )
        described = {name: {k: v for k, v in vars(each).items() if k != "packed"} for name, each in products.items()}
        cache.put(key, [described, outcome], [each.packed for each in products.values()])
        return Execution(key, products, outcome, started, datetime.now(UTC), False, arguments.get("seed")), outputs
