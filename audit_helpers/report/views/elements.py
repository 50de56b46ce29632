"""Small pieces of HTML. Every value is escaped unless it is already `Markup`, so users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup, escape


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
    head = _each("<th>{}</th>", (name if isinstance(name, Markup) else str(name) for name in frame.columns))
    rows = (
        _each("<td>{}</td>", (_cell(value, digits) for value in row)) for row in frame.itertuples(index=False)
    )
    title = Markup("<caption>{}</caption>").format(caption) if caption else ""
    body = _each("<tr>{}</tr>", rows)
    return View(
        Markup("<table>{}<thead><tr>{}</tr></thead><tbody>{}</tbody></table>").format(title, head, body)
    )


def definitions(pairs: Iterable[tuple[str, str]]) -> View:
    rows = Markup().join(
        Markup("<dt>{}</dt><dd>{}</dd>").format(term, with_flags(text)) for term, text in pairs
    )
    return View(Markup("<dl>{}</dl>").format(rows))


def span(low: float, high: float, digits: int = 1) -> str:
    return f"{_cell(float(low), digits)} to {_cell(float(high), digits)}"


def _each(template: str, values: Iterable[Any]) -> Markup:
    return Markup().join(Markup(template).format(value) for value in values)


def _cell(value: Any, digits: int) -> Any:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:z,.{digits}f}".replace("-", "−")
    return f"{value:,}" if isinstance(value, int) else value
