"""Drafting and checking a study's description."""

from kr.verbs.base import Verbs


class Annotating(Verbs):
    pass
