"""The public API."""

from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal, unknown
from kr.verbs.annotating import Annotating
from kr.verbs.base import Rows
from kr.verbs.demo import QUESTION, Demo
from kr.verbs.inspecting import Inspecting
from kr.verbs.lineage import Lineage
from kr.verbs.querying import Querying
from kr.verbs.reference import Reference
from kr.verbs.registering import Registering
from kr.verbs.remote import Remote
from kr.verbs.reportable import Reportable
from kr.verbs.running import Running
from kr.verbs.sharing import Sharing
from kr.verbs.suggesting import Suggesting
from kr.verbs.upkeep import Upkeep

if TYPE_CHECKING:
    from kr.report.figure import Figure
    from kr.report.view import RunView
    from kr.server.running import Server


class Project(
    Lineage,
    Suggesting,
    Reportable,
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

    def view(self, run: object = None) -> "RunView":
        """A run's report, before it is written. In Jupyter it shows itself."""
        from kr.report.view import RunView

        return RunView(self, self.record(run))

    def report(self, file: str | Path = "report.html", *, run: object = None) -> Path:
        """Write a run's report: one HTML file that needs nothing else."""
        path = Path(file)
        if path.suffix.lower() not in (".html", ".htm"):
            raise Refusal("A report's file must end in .html. For a PDF, print it from a browser.", file=str(path))
        page = self.view(run).html()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
        return path

    def figures(self, *, run: object = None) -> dict[str, "Figure"]:
        """The figures of a run's report, by name. Each is drawn when it is shown or saved."""
        return self.view(run).figures

    def figure_rows(self, run: object = None) -> Rows:
        return Rows(["figure", "title"], [[name, each.title] for name, each in self.figures(run=run).items()])

    def figure(self, name: str, *, run: object = None) -> "Figure":
        """One figure. A step's name stands for its first."""
        figures = self.figures(run=run)
        if found := figures.get(name) or next((f for key, f in figures.items() if key.startswith(f"{name}.")), None):
            return found
        raise unknown("figure", name, figures)

    def save_figures(self, folder: str | Path, *, format: str = "svg", run: object = None) -> list[Path]:
        """Save every figure of a run into a folder, as `svg` or `png`."""
        return [each.save(Path(folder, f"{name}.{format}")) for name, each in self.figures(run=run).items()]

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
