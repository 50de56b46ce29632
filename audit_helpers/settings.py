"""Every choice that can change an audit's result, described once.

Each field gives its type, its flag, its comment in audit.toml and its error. pydantic checks the types, and is
imported only then, so that `--help` stays quick.
"""

import hashlib
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from difflib import get_close_matches
from functools import cache, partial
from types import CodeType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from annotated_types import Ge, Interval

from audit_helpers.errors import InputError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

PLAIN_COLUMNS = (
    *("rater", "choice", "time", "started", "order", "duration", "session", "timezone"),
    *("item", "prompt", "response_a", "response_b", "reference", "model_a", "model_b"),
    *("authenticity_a", "authenticity_b", "style_a", "style_b"),
    *("dimension", "gold", "attention_check", "status", "team", "shift", "language", "group"),
    *("workload", "deadline", "stress", "fatigue", "simulated"),
    *("rating", "response", "model", "authenticity", "style", "rationale", "swapped", "score_a", "score_b"),
    *("best", "worst", "ranking", "rank", "prelabel", "review", "machine", "response_key"),
)
Meaning = Literal["a", "b", "tie", "skip", "slightly-a", "slightly-b", "much-a", "much-b", "keep"]
DateOrder = Literal["day-first", "month-first"]
MEANINGS: tuple[str, ...] = get_args(Meaning)
DATE_ORDERS: tuple[str, ...] = get_args(DateOrder)
STYLES = ("authenticity", "length", "formatting", "sycophancy", "hedging", "refusal", "custom")
"""The reader keeps a column of such a name as the user's score for that style, and never as a rater's answer."""
STYLE_KEYS = ("columns", "phrases", "function", "ratings", "validity", "embedding_model")
FILE_SETTINGS = ("state", "ratings", "sentinel_key")


@dataclass(frozen=True)
class About:
    """How a setting is shown to a user."""

    text: str
    """Its help, and its comment in audit.toml."""
    metavar: str | None = None
    example: object = None
    """What audit.toml shows while it is unset."""
    must_be: str = "text"
    flag: str | None = None
    """Unless it is the setting's name. "" if it has none."""
    parse: Callable[[Any], object] = lambda value: value
    """From any form that a user may give. It raises ValueError or TypeError."""
    step: Literal["reading", "testing"] = "reading"


def _setting(default: object, text: str, metavar: str | None = None, **about: Any) -> Any:
    if isinstance(default, bool):
        about["must_be"] = "true or false"
    metadata = {"about": About(text, metavar, **about)}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


_for_reading, _for_testing = partial(_setting, step="reading"), partial(_setting, step="testing")


def _parse_names(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(dict.fromkeys(value))


def _parse_scale(value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    low, high = map(float, value.split(":") if isinstance(value, str) else value)
    if not -math.inf < low < high < math.inf:
        raise ValueError
    return low, high


def _parse_budget(value: Any) -> str:
    text = str(value).strip()
    if not (0 < float(text[:-1]) <= 100 if text.endswith("%") else int(text) > 0):
        raise ValueError
    return text


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a log is read and tested. Each field is a key of audit.toml, and a keyword of `load`.

    `rater-audit run --help` explains each. A wrong value raises InputError.
    """

    columns: Mapping[str, str] = _for_reading(
        {},
        'The log\'s own name for a plain column, such as rater="worker", or a path, such as "responses[].text" or '
        '"Q*". An empty name turns a guess off.',
        "NAME=COLUMN",
        flag="--map",
        must_be='a table such as rater = "worker"',
    )
    choices: Mapping[str, str] = _for_reading(
        {},
        f"What an answer means: {', '.join(MEANINGS)} or a rating's number. * is a wildcard, and case is ignored.",
        "PATTERN=MEANING",
        flag="--choice",
        must_be='a table such as N = "tie"',
    )
    state: str | None = _for_reading(
        None, "Workload, deadline and survey scores to join to the log.", "FILE", example="state.csv"
    )
    dimension: str | None = _for_reading(
        None,
        "The primary dimension. Unset: the one named overall, else the largest.",
        "NAME",
        example="helpfulness",
    )
    timezone: str | None = _for_reading(
        None,
        "The raters' time zone: sets the hour of day, and reads times that name no zone.",
        "ZONE",
        example="Africa/Nairobi",
    )
    session_gap: Annotated[float, Interval(gt=0, lt=math.inf)] = _for_testing(
        30.0,
        "Minutes without a judgment after which a new session starts.",
        "MINUTES",
        must_be="a number of minutes above 0",
    )
    random_order: bool = _for_testing(False, "Declares that items were served in random order.")
    style: str = _for_testing(
        "authenticity",
        "The style that the predictions test: a built-in one, such as length, or one of [styles.NAME].",
        "NAME",
        must_be="a style's name",
    )
    smallest_effect: Annotated[float, Interval(gt=0, lt=100)] = _for_testing(
        3.0,
        "The smallest shift that matters, in percentage points.",
        "POINTS",
        must_be="between 0 and 100 points",
    )
    ratings: str | None = _for_testing(
        None,
        "Your own ratings of some responses, to check and fit the built-in score.",
        "FILE",
        example="ratings.csv",
    )
    sentinel_key: str | None = _for_testing(
        None, "The key of the plan that mixed sentinels into this work.", "FILE", example="sentinel_key.json"
    )
    seed: Annotated[int, Ge(0)] = _for_testing(
        0, "Seeds every random step.", "N", must_be="a whole number, 0 or more"
    )
    dimensions: Mapping[str, Mapping[str, Any]] = _for_reading(
        {},
        "What each dimension's labels are for: extension, evidence or authority.",
        example={"overall": {"paradigm": "evidence"}},
        flag="",
        must_be="tables named [dimensions.NAME]",
    )
    date_order: DateOrder | None = _for_reading(  # noqa: RUF009
        None,
        "How to read 03/04/2025: day-first or month-first.",
        "ORDER",
        example="day-first",
        must_be="day-first or month-first",
    )
    sheet: str | None = _for_reading(
        None, "The sheet to read, in a workbook with several.", "NAME", example="Sheet1"
    )
    encoding: str | None = _for_reading(
        None, "The encoding of text files that are not in UTF-8, such as cp1251.", "NAME", example="cp1252"
    )
    embedding_model: str | None = _for_testing(
        None,
        "A sentence-transformers model, to read texts by meaning. Needs the embeddings extra.",
        "NAME",
        example="sentence-transformers/all-MiniLM-L6-v2",
    )
    sides_unknown: bool = _for_reading(
        False, "Declares that a and b are in a stored order, not the one that raters saw."
    )
    by: tuple[str, ...] = _for_testing(
        (),
        "A column to break every measure down by, such as site.",
        "COLUMN",
        example=["site"],
        must_be='a list of columns, such as ["site"]',
        parse=_parse_names,
    )
    scale: tuple[float, float] | None = _for_reading(
        None,
        "The lowest and highest rating, in a log that rates one response at a time.",
        "LOW:HIGH",
        example="1:5",
        must_be='the lowest rating and then the highest, such as "1:5" (in YAML, with the quotes)',
        parse=_parse_scale,
    )
    machine: tuple[str, ...] = _for_reading(
        (),
        "A rater that is a model, to be audited apart. * is a wildcard, and none says that the rest are people.",
        "RATER",
        example=["gpt-*"],
        must_be='a list of raters, such as ["gpt-*"]',
        parse=_parse_names,
    )
    quote: bool = _for_testing(
        False, "Lets shared output quote prompts and responses. Without it, none is quoted."
    )
    budget: str = _for_testing(
        "5%",
        "How many labels to list for redoing: a share, such as 5%, or a count.",
        "SHARE",
        must_be='a share such as "5%", or a whole number',
        parse=_parse_budget,
    )
    styles: Mapping[str, Any] = _for_reading(
        {},
        "Styles of your own. Each has one of columns, phrases, function and ratings, and may have a validity.",
        example={"apology": {"phrases": ["sorry", "I apologise"]}},
        flag="",
        must_be="tables named [styles.NAME]",
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))
        for name in self.columns:
            require_one_of(name, PLAIN_COLUMNS, "plain column (the NAME of --map NAME=COLUMN)")
        for meaning in self.choices.values():
            if not re.fullmatch(r"-?[0-9]{1,6}(\.[0-9]{1,6})?", meaning):
                require_one_of(
                    meaning, MEANINGS, "meaning of a choice (--choice PATTERN=MEANING) or a number"
                )
        for name, table in self._style_tables().items():
            for key in table:
                require_one_of(key, STYLE_KEYS, f"key of [styles.{name}]")
        if self.timezone is not None and not is_timezone(self.timezone):
            cause = f'Unknown time zone "{self.timezone}".'
            raise InputError(cause, "Give a name such as Africa/Nairobi or UTC.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f'Unknown encoding "{self.encoding}".', "Give one such as cp1252.") from None

    def files(self) -> dict[str, str]:
        """The files that these settings name, by role: each of FILE_SETTINGS, and `styles.NAME.ratings`."""
        named = {role: getattr(self, role) for role in FILE_SETTINGS}
        named |= {
            f"styles.{name}.ratings": keys.get("ratings") for name, keys in self._style_tables().items()
        }
        return {role: file for role, file in named.items() if file and isinstance(file, str)}

    def with_files(self, files: Mapping[str, str | None]) -> Self:
        """The same settings, with other files in some of the roles that `files()` gives."""
        styles = dict(self.styles)
        for name, table in self._style_tables().items():
            if (role := f"styles.{name}.ratings") in files:
                styles[name] = {**table, "ratings": files[role]}
        own: dict[str, Any] = {role: files[role] for role in FILE_SETTINGS if role in files}
        return replace(self, styles=styles, **own)

    def style_columns(self) -> list[list[str]]:
        """The column, or the two, of each style that is defined by columns."""
        given = [keys["columns"] for keys in self._style_tables().values() if keys.get("columns")]
        return [[columns] if isinstance(columns, str) else list(map(str, columns)) for columns in given]

    def to_dict(self) -> dict[str, Any]:
        """The settings as JSON holds them. A function or other object becomes its name and a hash."""
        return {setting.name: _as_json(getattr(self, setting.name)) for setting in fields(self)}

    def _style_tables(self) -> dict[str, Mapping[str, Any]]:
        """From Python a style may also be a list, a function or a fitted style."""
        return {name: style for name, style in self.styles.items() if isinstance(style, Mapping)}


def about(setting: Field) -> About:
    return setting.metadata["about"]


@cache
def _type_checker(setting: Field) -> "TypeAdapter":
    from pydantic import ConfigDict, TypeAdapter

    annotation: Any = setting.type
    return TypeAdapter(annotation, config=ConfigDict(coerce_numbers_to_str=True))


def coerced(setting: Field, value: object) -> object:
    """The value in the setting's type if it can be read so, such as "15" for a number, and otherwise as it is."""
    try:
        return value if isinstance(value, bool) else _type_checker(setting).validate_python(value)
    except ValueError:
        return value


def require_one_of(value: object, known: Collection[str], what: str) -> None:
    """Refuse a value outside `known`, suggesting the nearest."""
    if not isinstance(value, str) or value not in known:
        nearest = get_close_matches(str(value), known, n=1)
        hint = f" Did you mean {nearest[0]}?" if nearest else ""
        raise InputError(f'"{value}" is not a {what}.{hint}', f"Use one of: {', '.join(known)}.")


def is_timezone(name: str) -> bool:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def _checked(setting: Field, value: object) -> object:
    try:
        return _type_checker(setting).validate_python(about(setting).parse(value), strict=True)
    except (ValueError, TypeError):
        cause = f"The setting {setting.name} is {value!r}, but must be {about(setting).must_be}."
        raise InputError(cause, code="bad_setting") from None


def _as_json(value: object) -> object:
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    name = getattr(value, "__name__", type(value).__name__)
    return f"{name} {_content_hash(value)[:12]}"


def _content_hash(value: object) -> str:
    """The same in every process, as an address in memory is not, and different once a function is edited."""
    import joblib

    code = getattr(value, "__code__", value)
    if isinstance(code, CodeType):
        parts = [code.co_code.hex(), *code.co_names, *map(_content_hash, code.co_consts)]
        return hashlib.sha256(repr(parts).encode()).hexdigest()
    try:
        return joblib.hash(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
    except Exception:  # Pickling fails in many ways.
        return ""
