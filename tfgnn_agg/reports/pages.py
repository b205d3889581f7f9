"""Turning templates and figures into one HTML file that needs no other."""

import base64
import contextlib
import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from tfgnn_agg import files

BLUE, ORANGE, GREY, INK = "#2563b0", "#d9730d", "#8a929c", "#1d2530"

_METRIC_NAMES = {"roc_auc": "ROC AUC", "mse": "MSE", "r2": "R²"}
_STYLE = {
    "text.parse_math": False,  # A label such as "$5 to $10" is not a formula.
    "svg.fonttype": "none",  # The browser draws the text, in whatever script it is.
    "svg.hashsalt": "tfgnn-agg",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def metric_name(key: str) -> str:
    return _METRIC_NAMES.get(key, key)


def short(text: str, limit: int = 18) -> str:
    """Fits a user's text into a plot. A control character would make the whole SVG unreadable."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


@contextlib.contextmanager
def plot_style() -> Iterator[None]:
    """Figures are made and written inside this, whatever Matplotlib settings the caller has."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


def write_page(path: str | os.PathLike[str], template: str, **context: Any) -> None:
    page = _TEMPLATES.get_template(template).render(image=_image, metric_name=metric_name, **context)
    with files.atomic(Path(path)) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
