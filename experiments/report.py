"""Markdown tables, and pictures that read on both light and dark pages."""

from collections.abc import Iterable
from pathlib import Path

from command import ROOT
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = {"auto": "#0072b2", "kde": "#009e73", "gaussian": "#cc79a7", "other": "#e68200", "plain": "#57606a"}
IMAGES = ROOT / "docs/images"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def print_header(title: str, columns: Iterable[str]) -> None:
    names = list(columns)
    print(f"\n{title}\n")
    print_row(*names)
    print("|" + "---|" * len(names))


def new_plot(width: float, height: float) -> tuple[Figure, Axes]:
    """It has its own white ground, so the page's theme does not matter."""
    figure = Figure(figsize=(width, height), layout="constrained", facecolor="white")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e4e4")
    axes.set_axisbelow(True)
    return figure, axes


def save_plot(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Fixed identifiers and no date, so that equal values give an equal file.
    with rc_context({"svg.hashsalt": "arcmix"}):
        figure.savefig(path, bbox_inches="tight", pad_inches=0.15, metadata={"Date": None, "Creator": None})
