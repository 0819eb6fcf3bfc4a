"""Keeps an SVG small, whatever it shows: its heaviest layers become pixels, while text and axes stay as they are."""

import io
import re
from base64 import b64decode, b64encode

from matplotlib.artist import Artist
from matplotlib.collections import Collection
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from PIL import Image

DPI = 200
SHADED = "shaded"  # starts the id of a picture with smooth shades, in which no single pixel is a value
_MOST_BYTES = 400_000
_BYTES_OF_VERTEX, _BYTES_OF_MARKER, _BYTES_OF_SHAPE = 17, 100, 250


def _bytes(layer: Artist) -> int:
    """About what it takes as SVG."""
    if isinstance(layer, Line2D):
        has_markers = layer.get_marker() not in ("", "None", "none")
        of_marker = _BYTES_OF_MARKER + _BYTES_OF_SHAPE * len(layer.get_path_effects())
        return len(layer.get_path()) * (of_marker if has_markers else _BYTES_OF_VERTEX)
    assert isinstance(layer, Collection)
    shapes = max(len(layer.get_paths()), len(layer.get_offsets()))  # type: ignore[arg-type]
    return shapes * _BYTES_OF_SHAPE + sum(map(len, layer.get_paths())) * _BYTES_OF_VERTEX


def lighten(canvas: Canvas) -> None:
    layers = [layer for axes in canvas.axes for layer in (*axes.lines, *axes.collections)]
    sizes = {layer: _bytes(layer) for layer in layers if not layer.get_rasterized()}
    left = sum(sizes.values())
    for layer in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if left <= _MOST_BYTES:
            break
        layer.set_rasterized(True)
        left -= sizes[layer]


def with_shading_packed(svg: str) -> str:
    """For a browser: each shaded picture as WebP, which takes a seventh of PNG's bytes. Drawing programs may lack it."""

    def as_webp(image: re.Match[str]) -> str:
        packed = io.BytesIO()
        Image.open(io.BytesIO(b64decode(image[1]))).save(packed, "webp", quality=90, method=1)
        return f"data:image/webp;base64,{b64encode(packed.getvalue()).decode()}"

    return re.sub(rf'data:image/png;base64,([^"]+)(?=" id="{SHADED})', as_webp, svg)
