"""What to do next."""

from kr.verbs.base import Verbs


class Suggesting(Verbs):
    pass
