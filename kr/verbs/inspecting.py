"""Looking into a recording's file."""

from kr.verbs.base import Verbs


class Inspecting(Verbs):
    pass
