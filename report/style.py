"""How figures look. Nothing here touches pyplot or outlasts a call."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import matplotlib as mpl

# Okabe and Ito's colours, which stay apart under colour blindness. Beyond them, lines differ by
# dash and marker, and classes are told apart by position and name.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY = COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
)
INK, GREY, PALE = "#1c2530", "#66707c", "#c3c9d1"

NARROW, WIDE = 4.4, 9.1
"""Inches: half of the page, and all of it."""

_STYLE = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "image.interpolation": "none",
    "image.aspect": "auto",
    "svg.fonttype": "none",
    "svg.hashsalt": "panelforge",
}


@contextmanager
def house_style() -> Iterator[None]:
    """Our settings over matplotlib's defaults, whatever the user's own are."""
    defaults = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    settings: Any = {**defaults, **_STYLE}
    with mpl.rc_context(settings), warnings.catch_warnings():
        # Text stays text in an SVG, so the viewer's fonts draw what ours lacks.
        warnings.filterwarnings(
            "ignore", "Glyph .* missing from font|Matplotlib currently does not"
        )
        yield


def plain(text: object, most: int = 28) -> str:
    """A user's text as a label: one line, cut in the middle if long, and never mathtext."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(shown) > most:
        tail = most // 3
        shown = f"{shown[: most - tail - 1]}…{shown[-tail:]}"
    return shown.replace("$", r"\$")


def labels(texts: Iterable[object], most: int = 28) -> list[str]:
    """`plain` for a set of names. Where cutting would make two alike, what all share goes first."""
    names = [str(text) for text in texts]
    distinct = len(set(names))
    if len({plain(name, most) for name in names}) < distinct:
        words = [name.split(" ") for name in names]
        head = _shared(words)
        tail = _shared([each[head:][::-1] for each in words])
        names = [
            "…" * bool(head) + " ".join(each[head : len(each) - tail]) + "…" * bool(tail)
            for each in words
        ]
    if len({plain(name, most) for name in names}) < distinct:
        names = [f"({place}) {name}" for place, name in enumerate(names, 1)]
    return [plain(name, most) for name in names]


def _shared(names: list[list[str]]) -> int:
    """How many words all the names begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def line_style(place: int, **changes: Any) -> dict[str, Any]:
    round_, colour = divmod(place, len(COLOURS))
    dash = ("-", "--", ":", "-.")[round_ % 4]
    return {"color": COLOURS[colour], "marker": "os^Dv"[place % 5], "linestyle": dash, **changes}
