"""Small pieces of HTML. Every value is escaped unless it is already `Markup`, so users' text stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup, escape

NARROW_TABLE = 3


@dataclass(frozen=True)
class View:
    html: Markup

    def __html__(self) -> Markup:
        return self.html

    def _repr_html_(self) -> str:
        # Jupyter would otherwise typeset whatever stands between two dollar signs.
        return f'<div class="view tex2jax_ignore mathjax_ignore">{self.html}</div>'

    def __repr__(self) -> str:
        return self.html.striptags()

    def __add__(self, other: "View | None") -> "View":
        return self if other is None else View(self.html + other.html)


def together(*views: View | None) -> View | None:
    """One after another, or None if they hold nothing."""
    html = Markup().join(view for view in views if view)
    return View(html) if html else None


def tag(name: str, *children: "str | View | None", css: str = "", **attributes: str) -> View:
    """An element of class `css`. An attribute with no value is left out, and so is a child that is None."""
    named = {"class": css} | {key.replace("_", "-"): value for key, value in attributes.items()}
    opening = "".join(f' {key}="{escape(value)}"' for key, value in named.items() if value)
    inside = Markup().join(child for child in children if child is not None)
    return View(Markup(f"<{name}{opening}>{inside}</{name}>"))


def with_flags(text: str) -> Markup:
    """Command-line flags as code, so that no line breaks between their dashes."""
    if isinstance(text, Markup):
        return text
    flag = r"(?<= )--[a-z][a-z-]+( length)?"
    return Markup(re.sub(flag, r'<code class="flag">\g<0></code>', str(escape(text))))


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
    return tag("p", Markup(" ").join(with_flags(sentence) for sentence in sentences if sentence))


def aside(*sentences: str) -> View | None:
    """A note in small print, or None."""
    text = " ".join(sentence for sentence in sentences if sentence)
    return tag("p", with_flags(text), css="aside") if text else None


def example(caption: str, text: str) -> View:
    return tag("div", tag("p", caption, css="aside"), tag("p", text, css="text"), css="example")


def lead_line(text: str, shift: bool = False) -> View:
    return tag("p", text, css="headline shift" if shift else "headline")


def heading(text: str) -> View:
    return tag("h3", text)


def bullets(lines: Sequence[str]) -> View | None:
    return tag("ul", *(tag("li", line) for line in lines)) if lines else None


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
    rows = [
        tag("tr", *(_cell(name, value, digits) for name, value in zip(names, row, strict=True)))
        for row in frame.itertuples(index=False)
    ]
    head = tag("thead", tag("tr", *(tag("th", name) for name in names)))
    return tag("table", tag("caption", caption) if caption else None, head, tag("tbody", *rows), css=kind)


def _cell(column: str, value: object, digits: int) -> View:
    if value is None or (pd.api.types.is_scalar(value) and pd.isna(value)):
        value = "–"
    elif isinstance(value, bool):
        value = "yes" if value else "no"
    elif isinstance(value, float | int):
        value = number(value, digits) if isinstance(value, float) else f"{value:,}"
    # On a phone, each row of a wide table is stacked, with the columns' names beside its cells.
    label = escape(column).striptags()
    return tag("td", escape(value), css="missing" if str(value) == "–" else "", data_label=label)


def definitions(pairs: Iterable[tuple[str, str | None]], css: str = "") -> View:
    """Each term with its text. One without a text is left out."""
    rows = [
        tag("dt", term, style="clear: both") + tag("dd", with_flags(text)) for term, text in pairs if text
    ]
    return tag("dl", *rows, css=css)


def span(low: float, high: float, digits: int = 1) -> str:
    return f"{number(low, digits)} to {number(high, digits)}"


def number(value: float, digits: int = 1) -> str:
    return "–" if pd.isna(value) else f"{value:z,.{digits}f}".replace("-", "−")
