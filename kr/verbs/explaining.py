"""A run in plain English, and its methods section."""

from kr.verbs.base import Verbs


class Explaining(Verbs):
    pass
