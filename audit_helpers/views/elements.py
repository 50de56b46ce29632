"""Small pieces of HTML. Every value is escaped unless it is already `Markup`, so users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

NARROW_TABLE = 3


@dataclass(frozen=True)
class View:
    html: Markup

    def _repr_html_(self) -> str:
        # Jupyter would otherwise typeset whatever stands between two dollar signs.
        return f'<div class="view tex2jax_ignore mathjax_ignore">{self.html}</div>'

    def __repr__(self) -> str:
        return self.html.striptags()

    def __add__(self, other: "View | None") -> "View":
        return self if other is None else View(self.html + other.html)


def with_flags(text: str) -> Markup:
    """Command-line flags as code, so that no line breaks between their dashes."""
    if isinstance(text, Markup):
        return text
    return Markup(
        re.sub(r"(?<= )--[a-z][a-z-]+( length)?", r'<code class="flag">\g<0></code>', str(escape(text)))
    )


def note(*sentences: str) -> View:
    return View(
        Markup("<p>{}</p>").format(
            Markup(" ").join(with_flags(sentence) for sentence in sentences if sentence)
        )
    )


def lead_line(text: str, shift: bool = False) -> View:
    return View(Markup('<p class="headline{}">{}</p>').format(" shift" * shift, text))


def heading(text: str) -> View:
    return View(Markup("<h3>{}</h3>").format(text))


def bullets(lines: Sequence[str]) -> View | None:
    return View(Markup("<ul>{}</ul>").format(_each("<li>{}</li>", lines))) if lines else None


def table(frame: pd.DataFrame | None, caption: str = "", digits: int = 1) -> View | None:
    """Any DataFrame, with floats rounded and a dash for what is missing.

    A cell keeps its `Markup` only in a frame made with dtype=object.
    """
    if frame is None or frame.empty:
        return None
    names = [name if isinstance(name, Markup) else str(name) for name in frame.columns]
    # On a phone, each row of a wide table is stacked, with these names beside its cells.
    labels = [escape(name).striptags() for name in names]
    rows = (
        Markup().join(
            _labelled(label, _cell(value, digits)) for label, value in zip(labels, row, strict=True)
        )
        for row in frame.itertuples(index=False)
    )
    title = Markup("<caption>{}</caption>").format(caption) if caption else ""
    return View(
        Markup("<table{}>{}<thead><tr>{}</tr></thead><tbody>{}</tbody></table>").format(
            Markup(' class="wide"') * (len(names) > NARROW_TABLE),
            title,
            _each("<th>{}</th>", names),
            _each("<tr>{}</tr>", rows),
        )
    )


def definitions(pairs: Iterable[tuple[str, str]]) -> View:
    rows = Markup().join(
        Markup('<dt style="clear: both">{}</dt><dd>{}</dd>').format(term, with_flags(text))
        for term, text in pairs
    )
    return View(Markup("<dl>{}</dl>").format(rows))


def span(low: float, high: float, digits: int = 1) -> str:
    return f"{number(low, digits)} to {number(high, digits)}"


def number(value: float, digits: int = 1) -> str:
    return "–" if pd.isna(value) else f"{value:z,.{digits}f}".replace("-", "−")


def _each(template: str, values: Iterable[Any]) -> Markup:
    return Markup().join(Markup(template).format(value) for value in values)


def _labelled(label: str, cell: Any) -> Markup:
    missing = Markup(' class="missing"') * (isinstance(cell, str) and cell == "–")
    return Markup('<td data-label="{}"{}>{}</td>').format(label, missing, cell)


def _cell(value: Any, digits: int) -> Any:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value, digits)
    return f"{value:,}" if isinstance(value, int) else value
