"""A picture that saves itself in any format, and shows itself in a notebook."""

import os
from pathlib import Path

from procprof.errors import ProcprofError
from procprof.render.files import write_file
from procprof.render.pictures.dot import dot_source
from procprof.render.pictures.drawing import Drawing
from procprof.render.pictures.flame_graph import FlameDrawing, flame_dot_source
from procprof.render.pictures.graphviz import png_from_dot, svg_from_dot
from procprof.render.pictures.history_chart import HistoryChart, history_dot_source
from procprof.render.pictures.mermaid import mermaid_source

SUFFIXES = (".svg", ".png", ".dot", ".mmd")


class Picture:
    """A call graph, a flame graph or a chart. Nothing is laid out until a format is asked for."""

    def __init__(self, drawing: Drawing | FlameDrawing | HistoryChart) -> None:
        self._drawing = drawing

    @property
    def title(self) -> str:
        return self._drawing.notes.title

    @property
    def warnings(self) -> list[str]:
        return list(self._drawing.notes.warnings)

    def to_dot(self) -> str:
        if isinstance(self._drawing, FlameDrawing):
            return flame_dot_source(self._drawing)
        if isinstance(self._drawing, HistoryChart):
            return history_dot_source(self._drawing)
        return dot_source(self._drawing)

    def to_mermaid(self) -> str:
        if not isinstance(self._drawing, Drawing):
            raise ProcprofError("Mermaid can draw only a call graph. Write a .svg or .png file.")
        return mermaid_source(self._drawing)

    def to_svg(self) -> str:
        return svg_from_dot(self.to_dot())

    def to_png(self) -> bytes:
        return png_from_dot(self.to_dot())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a `.svg`, `.png`, `.dot` or `.mmd` file, and return its path."""
        path = Path(path)
        writers = (self.to_svg, self.to_png, self.to_dot, self.to_mermaid)
        content = writers[SUFFIXES.index(picture_suffix(path))]()
        return write_file(path, content.encode() if isinstance(content, str) else content)

    def __repr__(self) -> str:
        if isinstance(self._drawing, FlameDrawing):
            return f"<Picture of {self.title!r}, {len(self._drawing.frames)} frames>"
        if isinstance(self._drawing, HistoryChart):
            return f"<Picture of {self.title!r}, {len(self._drawing.series.points)} captures>"
        return f"<Picture of {self.title!r}, {len(self._drawing.boxes)} functions>"

    def _repr_svg_(self) -> str:
        return self.to_svg().replace("<svg", '<svg style="max-width:100%;height:auto"', 1)


def picture_suffix(path: Path) -> str:
    if path.suffix.lower() not in SUFFIXES:
        raise ProcprofError(
            f"Cannot tell a picture format from {path.name}. Use one of {', '.join(SUFFIXES)}."
        )
    return path.suffix.lower()
