"""Verifying a store, and forgetting a participant."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from kr.errors import Refusal
from kr.verbs.base import Verbs

if TYPE_CHECKING:
    from kr.store.forgetting import Forgetting
    from kr.store.verification import Verification


class Upkeep(Verbs):
    def verify(self) -> "Verification":
        """Look for altered or missing commits, graphs and files. The answer is true if there are none."""
        from kr.store.verification import verify

        return verify(self.store)

    def forget(
        self,
        participant: str,
        *,
        study: str | None = None,
        dry_run: bool = False,
        confirm: "Callable[[Forgetting], bool] | None" = None,
    ) -> "Forgetting":
        """Delete a participant from the store for good, and mark the results that pooled their data as outdated.

        Returns what went or, with `dry_run`, what would go. `confirm` is shown that first, and may decline.
        Raw files, git history, servers and earlier exports keep their copies.
        """
        from kr.store.forgetting import plan_forgetting

        tombstone, plan = plan_forgetting(self.store, str(participant), study)
        if not dry_run:
            if confirm and not confirm(plan):
                raise Refusal("Nothing was deleted. Answer y, or give --yes, to go on.")
            self.store.add_tombstone(tombstone)
        return plan
