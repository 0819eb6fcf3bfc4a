"""A run reads each file twice: for the study's description, and to compute. The second time skips the slow parts."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Finding = TypeVar("Finding")


@dataclass
class Memo:
    """What a reading has found out, as plain data. It serves only a later reading of the very same bytes.

    `seconds` is the processor time that the findings took, and so what that reading saves.
    """

    findings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0

    def recall(self, name: str, find: Callable[[], Finding]) -> Finding:
        if name not in self.findings:
            clock = time.thread_time()
            self.findings[name] = find()
            self.seconds += time.thread_time() - clock
        return self.findings[name]
