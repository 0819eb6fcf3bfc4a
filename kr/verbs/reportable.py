"""The verbs that a report is drawn through."""

from kr.verbs.explaining import Explaining
from kr.verbs.multiverse import Multiverse
from kr.verbs.results import Results


class Reportable(Explaining, Multiverse, Results):
    """`kr.report` lies below `kr.Project`, and so knows a project as this."""
