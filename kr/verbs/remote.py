"""Working with a SPARQL server."""

from kr.verbs.base import Verbs


class Remote(Verbs):
    pass
