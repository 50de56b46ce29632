"""The features of the score: phrases from phrases.toml, and those read from a response's structure."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

FAMILIES = ("lexical", "pragmatic", "discourse", "safety")


@dataclass(frozen=True)
class Feature:
    """One reason for a score to rise or fall. phrases.toml explains the fields."""

    name: str
    family: str
    weight: float
    role: str = ""
    phrases: str = ""
    denials: str = ""
    beside: str = ""


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))


_PATTERNS = ("phrases", "denials", "beside")
_WORDS = _read("words.toml")


def expand(lines: str, words: Mapping[str, str] = _WORDS) -> str:
    """One RE2 group from lines of alternatives, with each <word class> written out."""
    pattern = "|".join(lines.strip("\n").splitlines())
    return "(?:" + re.sub(r"<(\w+)>", lambda name: expand(words[name[1]], words), pattern) + ")"


def whole_words(lines: str, more_words: Mapping[str, str] | None = None) -> str:
    """`expand`, to match whole words only."""
    if not lines:
        return ""
    # A phrase may end in a comma or a question mark, after which \b alone would not match.
    return rf"\b{expand(lines, {**_WORDS, **(more_words or {})})}(?:\b|$|\B )"


PHRASE_FEATURES = tuple(
    Feature(name, **{key: whole_words(value) if key in _PATTERNS else value for key, value in entry.items()})
    for name, entry in _read("phrases.toml").items()
)

FEATURES = (
    *PHRASE_FEATURES,
    Feature("acknowledges_first", "discourse", 0.5),
    Feature("particulars", "discourse", 0.25),
    Feature("uptake", "discourse", 1.0),
    Feature("repetition", "discourse", -1.5),
    Feature("stock_pile", "discourse", -1.0),
    Feature("self_absorbed", "discourse", -0.5),
    Feature("dilution", "discourse", -1.0),
)
