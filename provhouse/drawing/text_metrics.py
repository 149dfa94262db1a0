"""Fits text to a width without a font, so that a drawing is the same on every machine.

Widths are estimates for Helvetica. The viewer may pick any font, so each line is also told its width
(`held_to_width`).
"""

import re
import unicodedata
from html import escape

from provhouse._util.text import printable

FONT = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_EMS = {"ijl|'": 0.24, " .,:;!/\\()[]-·ftrI": 0.32, "mwMW@%…": 0.9, "ABCDEGHKNOPQRSUVXY&Δ": 0.72, "FTZ+<>=": 0.61}
_WIDTHS = {letter: ems for letters, ems in _EMS.items() for letter in letters}
_BOLD = 1.08


def width(text: str, size: float, bold: bool = False) -> float:
    """The estimated width of the text, in the unit of `size`."""
    return sum(map(_ems, text)) * size * (_BOLD if bold else 1)


def held_to_width(text: str, size: float, bold: bool = False) -> str:
    """The attributes that make an SVG `text` as wide as it was estimated to be, in any font."""
    shown = re.sub(" +", " ", text.strip(" "))  # as SVG treats spaces
    return f'textLength="{width(shown, size, bold):.1f}" lengthAdjust="spacingAndGlyphs"'


def fitted(text: str, most: float, size: float, bold: bool = False) -> str:
    """The text, made printable and at most `most` wide. Twice as much of its end stays, as names differ there."""
    text = printable(text if len(text) <= 400 else text[:200] + text[-200:])
    if width(text, size, bold) <= most:
        return text
    head = tail = 0
    room = most - width("…", size, bold)
    while (room := room - width(text[head] if 2 * head <= tail else text[-tail - 1], size, bold)) >= 0:
        head, tail = (head + 1, tail) if 2 * head <= tail else (head, tail + 1)
    return f"{text[:head]}…{text[len(text) - tail :]}"


def markup(text: str) -> str:
    """Text for XML or HTML that no Markdown or MathJax pass over the page will take up either."""
    return escape(printable(text)).replace("$", "&#36;")


def _ems(letter: str) -> float:
    if letter.isascii() or letter in _WIDTHS:
        return _WIDTHS.get(letter, 0.56)
    if unicodedata.category(letter) in ("Mn", "Me"):
        return 0
    if unicodedata.east_asian_width(letter) in "WF":
        return 1 if letter.isalpha() else 1.2
    return 0.58 if unicodedata.category(letter) in ("Ll", "Lo") else 0.7
