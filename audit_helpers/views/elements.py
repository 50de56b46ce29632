"""Small pieces of HTML. Every value is escaped unless it is already `Markup`, so users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from audit_helpers.findings.finding import Verdict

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
    """Show sentences as one paragraph. Whatever they hold stays text.

    Parameters
    ----------
    *sentences : str
        Empty ones are left out.

    Returns
    -------
    View

    Examples
    --------
    >>> ah.views.note("Site <north> was new.", "")
    Site <north> was new.
    """
    return View(
        Markup("<p>{}</p>").format(
            Markup(" ").join(with_flags(sentence) for sentence in sentences if sentence)
        )
    )


def aside(*sentences: str) -> View:
    """A note in small print, or nothing."""
    text = " ".join(sentence for sentence in sentences if sentence)
    return View(Markup('<p class="aside">{}</p>').format(with_flags(text)) if text else Markup())


def example(caption: str, text: str) -> View:
    return View(
        Markup('<div class="example"><p class="aside">{}</p><p class="text">{}</p></div>').format(
            caption, text
        )
    )


def verdict_badge(verdict: Verdict) -> Markup:
    return Markup('<span class="verdict {}">{}</span>').format(verdict, verdict.label)


def lead_line(text: str, shift: bool = False) -> View:
    return View(Markup('<p class="headline{}">{}</p>').format(" shift" if shift else "", text))


def heading(text: str) -> View:
    return View(Markup("<h3>{}</h3>").format(text))


def bullets(lines: Sequence[str]) -> View | None:
    return View(Markup("<ul>{}</ul>").format(_each("<li>{}</li>", lines))) if lines else None


def table(frame: pd.DataFrame | None, caption: str = "", digits: int = 1, kind: str = "") -> View | None:
    """Show any DataFrame in the report's manner, with a dash for what is missing.

    Parameters
    ----------
    frame : DataFrame
        Its index is shown too, unless it only counts the rows.
    caption : str
    digits : int
        The decimals of a float.
    kind : str
        A CSS class, in place of the usual layout on a phone.

    Returns
    -------
    View or None
        None if the frame is empty.

    Examples
    --------
    >>> rates = pd.DataFrame({"rate": [1.26]}, index=["north"])
    >>> "north" in repr(ah.views.table(rates))
    True
    """
    if frame is None or frame.empty:
        return None
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
    if not kind and len(frame.columns) > NARROW_TABLE:
        kind = "wide"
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
            Markup(' class="{}"').format(kind) if kind else "",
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
    missing = Markup(' class="missing"') if isinstance(cell, str) and cell == "–" else ""
    return Markup('<td data-label="{}"{}>{}</td>').format(label, missing, cell)


def _cell(value: Any, digits: int) -> Any:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value, digits)
    return f"{value:,}" if isinstance(value, int) else value
