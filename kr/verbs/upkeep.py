"""Verifying a store, and forgetting a participant."""

from kr.verbs.base import Verbs


class Upkeep(Verbs):
    pass
