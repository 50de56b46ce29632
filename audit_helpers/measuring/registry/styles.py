"""The styles: qualities of a response that raters may have a taste for."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Style:
    """A quality of a response. A log holds its scores as NAME_first and NAME_second."""

    name: str
    noun: str
    """Completes "the taste for …"."""
    more: str
    """The response of a pair that has more of it."""
    validity: float = 1.0
    """The score's correlation with the quality itself, net of length."""

    @classmethod
    def named(cls, name: str) -> "Style":
        """A user's style, which the report calls by its name."""
        return cls(name=name, noun=name, more=f"the response with more {name}")


STYLES = {
    style.name: style
    for style in (
        Style(name="authenticity", noun="authenticity", more="the more emotionally authentic response"),
        Style(name="length", noun="length", more="the longer response"),
        Style(name="formatting", noun="formatting", more="the more heavily formatted response"),
        Style(name="sycophancy", noun="flattery", more="the more flattering response"),
        Style(name="hedging", noun="hedging", more="the response that hedges more"),
        Style(name="refusal", noun="refusals", more="the response that refuses"),
        Style(name="custom", noun="your own style", more="the response with more of your own style"),
    )
}
