"""Building HTML in which anything that is not `Html` already is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from retentive.types.text import cell, clip

PALETTE = ("#3b82c4", "#e08a2e", "#3fa36b", "#a06cd5", "#d4587a", "#2fa8b3", "#a8923a", "#7a8bd9", "#c46a4a", "#8c8c8c")
GOOD, BAD, NEUTRAL = PALETTE[2], "#d9534f", PALETTE[-1]
_SHORT_CHARS, _LONGEST_CHARS = 280, 20_000
# Text takes the page's colour, and everything else is translucent or of middle brightness, so any theme suits.
_STYLE = """
.retentive { font: 13px/1.45 system-ui, sans-serif; max-width: 900px; color: inherit }
.retentive table { border-collapse: collapse; width: 100%; table-layout: auto; margin: 4px 0; font-size: inherit;
  color: inherit }
.retentive table tbody tr { background: none !important }
.retentive table th, .retentive table td { text-align: left; vertical-align: top; padding: 4px 12px 4px 0;
  border: 0; border-bottom: 1px solid #8883; white-space: nowrap; max-width: none }
.retentive table td:last-child { width: 100%; white-space: normal }
.retentive th, .retentive small { font-weight: normal; font-size: 12px; opacity: .7 }
.retentive summary { cursor: pointer }
.retentive .text { white-space: pre-wrap; overflow-wrap: anywhere }
.retentive .fold { margin: 6px 0; padding: 6px 10px; border-left: 3px solid #8888; background: #8881 }
.retentive .badge { padding: 1px 7px; margin-right: 4px; border-radius: 9px; font-size: 12px; white-space: nowrap }
.retentive .bar { display: flex; height: 10px; min-width: 60px; margin: 5px 0; border-radius: 3px; overflow: hidden;
  background: #8882 }
"""


class Html(str):
    """A string that is already HTML, and so is not escaped again."""

    __slots__ = ()


def tag(name: str, *children: object, css: str = "", **attributes: str) -> Html:
    """Builds an element, escaping its attributes and children."""
    pairs = "".join(f' {key}="{escape(cell(value))}"' for key, value in {"class": css, **attributes}.items() if value)
    return Html(f"<{name}{pairs}>{joined(children)}</{name}>")


def joined(children: Iterable[object]) -> Html:
    """Concatenates children, escaping those that are not `Html`."""
    return Html("".join(child if isinstance(child, Html) else escape(cell(child)) for child in children))


def page(*children: object) -> Html:
    """Wraps a view with its styles. The extra classes keep MathJax from reading "$5 and $6" as a formula."""
    return joined([tag("style", Html(_STYLE)), tag("div", *children, css="retentive tex2jax_ignore mathjax_ignore")])


def table(columns: Sequence[str], rows: Iterable[Iterable[object]]) -> Html:
    head = tag("thead", tag("tr", *(tag("th", column) for column in columns))) if columns else None
    return tag("table", head, tag("tbody", *(tag("tr", *(tag("td", value) for value in row)) for row in rows)))


def heading(title: str, *notes: object) -> Html:
    return tag("div", tag("b", title), " ", tag("small", " · ".join(str(note) for note in notes if note)))


def folded(label: object, *children: object) -> Html:
    """Builds a section that opens on a click."""
    return tag("details", tag("summary", label), *children)


def prose(text: str) -> Html:
    """Shows a text, collapsed behind its start if it is long."""
    rest = f"\n… and {len(text) - _LONGEST_CHARS:,} more characters" if len(text) > _LONGEST_CHARS else ""
    whole = tag("div", text[:_LONGEST_CHARS], rest, css="text")
    return whole if len(text) <= _SHORT_CHARS else folded(clip(text, _SHORT_CHARS // 2), whole)


def badge(label: object, colour: str = NEUTRAL) -> Html:
    return tag("span", label, css="badge", style=f"background: {colour}44")


def bar(*parts: tuple[float, str], width: int | None = None) -> Html:
    """Draws a stacked bar. Each part is a share of the whole and a colour."""
    spans = (tag("span", style=f"width: {share:.1%}; background: {colour}") for share, colour in parts)
    return tag("div", *spans, css="bar", style=f"width: {width}px" if width else "")
