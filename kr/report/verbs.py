"""The methods of `kr.Project` that draw. Nothing heavy is imported until one is called."""

from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal, unknown
from kr.verbs.base import Rows
from kr.verbs.explaining import Explaining
from kr.verbs.multiverse import Multiverse
from kr.verbs.results import Results

if TYPE_CHECKING:
    from kr.report.figure import Figure
    from kr.report.view import RunView


class Reporting(Explaining, Multiverse, Results):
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
