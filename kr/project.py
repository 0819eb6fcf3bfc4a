"""The public API."""

from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal
from kr.report.verbs import Reporting
from kr.verbs.annotating import Annotating
from kr.verbs.base import Rows
from kr.verbs.demo import QUESTION, Demo
from kr.verbs.inspecting import Inspecting
from kr.verbs.lineage import Lineage
from kr.verbs.querying import Querying
from kr.verbs.reference import Reference
from kr.verbs.registering import Registering
from kr.verbs.remote import Remote
from kr.verbs.running import Running
from kr.verbs.sharing import Sharing
from kr.verbs.suggesting import Suggesting
from kr.verbs.upkeep import Upkeep

if TYPE_CHECKING:
    from kr.server.running import Server


class Project(
    Lineage,
    Suggesting,
    Reporting,
    Registering,
    Remote,
    Upkeep,
    Inspecting,
    Annotating,
    Querying,
    Reference,
    Running,
    Sharing,
):
    """A store, and all that the `kr` command can do with it.

    >>> project = kr.Project("my-store")
    >>> project.run("activation", "study.yaml")
    >>> project.results("group")
    """

    def serve(
        self, *, port: int = 8000, host: str = "127.0.0.1", token: str | None = None, timeout: float = 30
    ) -> "Server":
        """Start the read-only site in the background, at `.url`, until `.stop()` or the end of a `with` block.

        A `host` other than loopback needs a `token`. `timeout` is a query's limit in seconds.
        """
        from kr.server.running import Server

        return Server(self, host, port, token, timeout)

    def demo(self, folder: str | Path = "kr-demo") -> Demo:
        """Simulate a study into `folder`, then analyse it, query it, reproduce it and write its report."""
        from kr.simulation.demo import write_demo

        report = Path(folder, "report.html")
        if report.exists() and not Path(folder, "truth.csv").exists():
            raise Refusal("The demo would overwrite this file. Name another folder.", file=str(report))
        study, analysis = write_demo(Path(folder))
        run = self.run(analysis, study)
        answer = self.answer(QUESTION.replace("?r kr:step", f"?r kr:run <{run.iri}> ; kr:step"))
        assert isinstance(answer, Rows)
        return Demo(Path(folder), run, answer, self.reproduce(run), self.report(report, run=run))
