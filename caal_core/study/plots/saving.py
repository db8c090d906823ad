"""Figures as files and images, whose bytes depend on the figure alone."""

import io
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

from caal_core.study.plots.styles import PAPER_STYLE

SAVED_DPI = 160


def save_figure(figure: Figure, stem: Path) -> None:
    """Write a PNG and a PDF."""
    render(figure, SAVED_DPI).convert("RGB").save(f"{stem}.png")
    with plt.rc_context(PAPER_STYLE):
        figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None}, bbox_inches=_extent(figure))


def render(figure: Figure, dpi: float) -> Image.Image:
    """The figure as an image, cut to what is drawn."""
    buffer = io.BytesIO()
    figure.savefig(
        buffer, format="png", dpi=dpi, bbox_inches=_extent(figure), pil_kwargs={"compress_level": 0}
    )
    return Image.open(buffer)


def compact_png(image: Image.Image) -> bytes:
    """The image in 256 colours, a third of the size, for storing in a notebook."""
    buffer = io.BytesIO()
    image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE).save(
        buffer, "png"
    )
    return buffer.getvalue()


def _extent(figure: Figure) -> Bbox:
    """The box around all that is drawn. Laying out is slow, so it is done once for all formats."""
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        with plt.rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
            figure.set_layout_engine(None)
    return figure.get_tightbbox().padded(0.08)
