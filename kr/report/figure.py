"""A figure that is drawn only when it is shown or saved."""

import io
import re
import threading
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from kr.errors import Refusal
from kr.store import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

FORMATS = ("svg", "png")
# matplotlib's settings and font cache belong to the whole process.
_DRAWING = threading.RLock()
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass
class Figure:
    """`name` is what `kr figures` lists. In Jupyter a figure shows itself."""

    name: str
    title: str
    caption: str
    draw: Callable[["Canvas"], None] = field(repr=False)

    @contextmanager
    def _drawn(self) -> Iterator["Canvas"]:
        from matplotlib import style
        from matplotlib.figure import Figure as Canvas

        from kr.report.canvas import STYLE

        with _DRAWING, style.context(STYLE, after_reset=True), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's text is set by its viewer
            canvas = Canvas()
            self.draw(canvas)
            yield canvas

    def matplotlib(self) -> "Canvas":
        """A new matplotlib figure, to restyle or to save in another format."""
        with self._drawn() as canvas:
            return canvas

    def svg(self) -> str:
        from matplotlib.backends.backend_svg import FigureCanvasSVG

        from kr.report.weight import DPI, lighten

        written, unsaid = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
        with self._drawn() as canvas:
            lighten(canvas)
            canvas.set_dpi(DPI)
            FigureCanvasSVG(canvas).print_svg(written, metadata=unsaid)  # `savefig` would draw it twice
        text = written.getvalue()
        text = text[text.index("<svg") :]
        # Tags alone: a hundredth of a point is finer than any printer, and halves the size.
        text = re.sub(r'(?<= d=")[^"<]*(?="[^<]*>)', lambda path: re.sub(r"(\.\d\d)\d+", r"\1", path[0]), text)
        return _NOT_XML.sub(" ", text)

    def png(self, dpi: int = 300) -> bytes:
        written = io.BytesIO()
        with self._drawn() as canvas:
            canvas.savefig(written, format="png", dpi=dpi)
        return written.getvalue()

    def data_uri(self) -> str:
        from kr.report.weight import with_shading_packed

        return f"data:image/svg+xml;base64,{b64encode(with_shading_packed(self.svg()).encode()).decode()}"

    def save(self, file: str | Path) -> Path:
        """Write it as the file's ending says: `.svg` or `.png`."""
        path = Path(file)
        if (form := path.suffix[1:].lower()) not in FORMATS:
            raise Refusal("A figure's file must end in .svg or .png.", file=str(path))
        content = self.svg().encode() if form == "svg" else self.png()
        atomic.write(path, content, durable=False)
        return path

    def _repr_svg_(self) -> str:
        return self.svg()
