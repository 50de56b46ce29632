"""A log: judgments that have been read, scored, oriented and placed in their sessions."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, Any, Literal, NoReturn, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from audit_helpers.errors import InputError
from audit_helpers.log import table as tables
from audit_helpers.log.disclosure import safe_groups
from audit_helpers.log.memory import Memory
from audit_helpers.log.sentinels import SentinelKey
from audit_helpers.log.sessions import measure_states
from audit_helpers.log.states import STATE_MEASURES
from audit_helpers.reading import Reading
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.settings import Settings, require_one_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from audit_helpers.log.definitions import Definition
    from audit_helpers.scoring.score_check import ScoreFit

LogKind = Literal["pairs", "ratings"]
# These break the measures down without being asked to.
USUAL_GROUPS = ("team", "language")


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Judgments that have been read, scored and placed in their sessions. `load` returns one.

    Look at it with `table()`, narrow it with `where()`, and add a column with `assign()` or a style with
    `with_style()`. Each gives something new and leaves the log as it was. Raters are numbered.

    Examples
    --------
    >>> table = log.table()
    >>> late = log.where(table["minutes"] > 30)
    >>> bool(late.table()["minutes"].min() > 30)
    True
    """

    every_dimension: pd.DataFrame
    """One row a judgment and dimension, indexed by its row in the reading."""
    dimension: str
    settings: Settings
    pairs: pd.DataFrame
    """The texts of up to 20,000 items: pair_key, prompt, first, second, reference."""
    reading: Reading
    """What was read, without its judgments."""
    simulated: str = ""
    """What the simulator planted; empty for a real log."""
    rater_ids: tuple[str, ...] = ()
    score_fit: "ScoreFit | None" = None
    """How well the built-in score fits the user's own ratings, if they gave any."""
    styles: Mapping[str, Style] = field(default_factory=lambda: STYLES)
    given: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Each row's file and row, and the user's own columns. They may name people, so no output holds them."""
    source: Any = None
    """What `load` was given, from which the texts can be read again."""
    whole: "Log | None" = None
    """The log that this one is a part of, in which every look at an item can be seen."""
    sentinel_key: SentinelKey | None = None
    """Of the plan that mixed sentinels into this work."""
    _memory: Memory = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_memory", Memory(self.every_dimension))

    def __repr__(self) -> str:
        counts = self.describe()
        sizes = ", ".join(f"{counts[name]:,} {name}" for name in ("judgments", "raters", "items", "sessions"))
        return f"<{'Simulated log' if self.simulated else 'Log'} of {self.dimension}: {sizes}>"

    def __getitem__(self, name: str) -> NoReturn:
        raise TypeError(f"A log is no DataFrame. Use log.table()[{name!r}].")

    def table(self, texts: bool = False, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The judgments of the primary dimension as a new DataFrame, a row each. Editing it changes nothing else.

        Parameters
        ----------
        texts : bool
            Also give the prompt, the responses and any other long text. They are read again from the files.
        columns : list of str, optional
            Only those of these columns that the log has, which is quicker on a large log.

        Returns
        -------
        DataFrame
            The plain columns with `a` and `b` as the rater saw them, the states, each style as NAME_a and
            NAME_b (NAME for ratings), every other column of yours, and `file` and `row` to join back on.

        Examples
        --------
        >>> log.table()[["rater", "choice", "minutes"]].shape[1]
        3
        """
        return tables.as_table(self, texts, [columns] if isinstance(columns, str) else columns)

    def where(self, keep: "ArrayLike") -> "Log":
        """Only some judgments, each in the state that it had.

        Parameters
        ----------
        keep : Series or array of bool
            A value for each row of `table()`. A missing one counts as false.

        Returns
        -------
        Log
            With the other dimensions of the same judgments too.

        Examples
        --------
        >>> decided = log.where(log.table()["choice"] != "tie")
        >>> decided.describe()["choices"]["tie"]
        0
        """
        kept = tables.for_each_row(self, keep, "The condition")
        if kept.dropna().size and pd.api.types.infer_dtype(kept) != "boolean":
            raise InputError(
                "The condition must be true or false for each judgment.",
                'Give one such as log.table()["minutes"] > 30.',
            )
        kept = kept.astype("boolean").fillna(False).astype(bool)
        if not kept.any():
            raise InputError("No judgment meets the condition.", "Check its values against log.table().")
        rows = self.looks.isin(self.looks.loc[kept.index[kept]])
        rows.loc[kept.index] = kept
        return replace(self, every_dimension=self.every_dimension[rows], whole=self.whole or self)

    def assign(self, **columns: "ArrayLike") -> "Log":
        """The log with more columns of your own, to use as a measure, a state or a group.

        Parameters
        ----------
        **columns : Series or array
            For each name, a value for each row of `table()`.

        Returns
        -------
        Log

        Examples
        --------
        >>> marked = log.assign(long_prompt=log.table()["length_a"] > 4)
        >>> "long_prompt" in marked.table()
        True
        """
        for name in columns:
            if OWN + name not in self.given and name in (*self.every_dimension, *tables.column_names(self)):
                raise InputError(f"The log has a column of its own called {name}.", "Choose another name.")
        added = {OWN + name: tables.for_each_row(self, values, name) for name, values in columns.items()}
        return replace(self, given=self.given.reindex(self.every_dimension.index).assign(**added))

    def with_style(self, name: str, definition: "Definition", validity: float | None = None) -> "Log":
        """The log with a style of your own, which every test then knows by its name.

        Parameters
        ----------
        name : str
            The name of a built-in style replaces its score.
        definition : list of str, function, fitted style or dict
            Phrases to count; a function from a response, or a response and its prompt, to a number; what
            `fit_style` returned; or a table as in [styles.NAME], such as {"columns": ["warm_a", "warm_b"]}.
        validity : float, optional
            Your score's correlation with people's ratings, net of length. Without it, the score is taken as given.

        Returns
        -------
        Log
            Its texts are read again to score them.

        Examples
        --------
        >>> apologies = log.with_style("apology", ["sorry", "I apologise"])
        >>> "apology_a" in apologies.table()
        True
        """
        from audit_helpers.log.adding import with_style

        return with_style(self, name, definition, validity)

    def column(self, name: str) -> pd.Series:
        """One column of `table()`, indexed as `judgments` is."""
        return tables.column(self, name)

    def numeric_columns(self) -> list[str]:
        """The names that can serve as a measure or a state."""
        return [name for name in tables.column_names(self) if self.column(name).dtype.kind in "biuf"] + [
            name for name in self.tested.select_dtypes(["number", "bool"]) if tables.is_added(self, name)
        ]

    @property
    def kind(self) -> LogKind:
        return "ratings" if "rating" in self.every_dimension else "pairs"

    @property
    def item_word(self) -> str:
        """What the report calls an item."""
        return "pair" if self.kind == "pairs" else "response"

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubts about the reading that could change a result."""
        return tuple(self.reading.warnings)

    @property
    def dimensions(self) -> dict[str, int]:
        return _count_dimensions(self)

    @property
    def judgments(self) -> pd.DataFrame:
        """The primary dimension's rows, in terms of each item's first and second response."""
        return self._memory.frame(1, lambda: _rows(self.every_dimension, "dimension", self.dimension))

    @property
    def tested(self) -> pd.DataFrame:
        """The judgments that tests use."""
        return self._memory.frame(2, lambda: _rows(self.judgments, "left_out", ""))

    @property
    def looks(self) -> pd.Series:
        """For each row of every dimension, a number that the answers of one look at an item share."""
        return _number_looks(self)

    @property
    def session_state(self) -> str | None:
        """The column that says how far into its session a judgment was."""
        return next((name for name in ("minutes", "position") if name in self.every_dimension), None)

    @property
    def sessions_unmarked(self) -> bool:
        """Whether a rater's whole run of work had to be taken for one session."""
        judgments = self.judgments
        return self.session_state == "position" and not {"declared_session", "time"} & set(judgments)

    @property
    def state_measures(self) -> list[str]:
        return [name for name in STATE_MEASURES if name in self.tested and self.tested[name].notna().any()]

    @property
    def built_in_score(self) -> bool:
        return "emotional_first" in self.every_dimension

    @property
    def group_columns(self) -> tuple[str, ...]:
        """What the measures are broken down by: the `by` setting, and the log's teams and languages."""
        asked = self.settings.by
        usual = [
            name
            for name in USUAL_GROUPS
            if name in self.judgments and self.reading.columns.get(name) not in asked
        ]
        return tuple(dict.fromkeys([*asked, *usual]))

    def grouped_by(self, *columns: str) -> "Log":
        """The log with more `group_columns`, so that the five-person rule holds across them all."""
        by = tuple(dict.fromkeys([*self.settings.by, *columns]))
        return self if by == self.settings.by else replace(self, settings=replace(self.settings, by=by))

    def groups(self, column: str) -> pd.Series:
        """Each judgment's group in a column. Groups are pooled until none gives away fewer than five raters."""
        return _groups(self, column)

    @property
    def planted(self) -> dict[str, float]:
        """The simulator's planted effects, if the log says what they were."""
        try:
            return {name: value for name, value in json.loads(self.simulated).items() if type(value) is float}
        except (ValueError, AttributeError):
            return {}

    @property
    def fingerprint(self) -> str:
        """Changes with anything that was read or measured."""
        return _fingerprint(self)

    def along(self, dimension: str) -> "Log":
        """The same log, with another dimension as its primary one."""
        require_one_of(dimension, self.dimensions, "dimension of this log")
        return self if dimension == self.dimension else _along(self, dimension)

    def derived(self) -> list["Log"]:
        """This log, and every other that it remembers having been turned into."""
        others = [kept for kept in self._memory.results() if isinstance(kept, Log) and kept is not self]
        return [self, *(each for other in others for each in other.derived())]

    def keeping(self, keep: pd.Series) -> "Log":
        """Only some rows of `judgments`, without the other dimensions."""
        return replace(self, every_dimension=self.judgments[keep], whole=self.whole or self)

    def with_session_gap(self, minutes: float) -> "Log":
        settings = replace(self.settings, session_gap=minutes)
        return replace(self, every_dimension=with_states(self.every_dimension, minutes), settings=settings)

    def describe(self) -> dict[str, Any]:
        """The `data` object of results.json."""
        judgments = self.judgments
        times = judgments["time"].dropna() if "time" in judgments else pd.Series()
        left_out = judgments["left_out"].value_counts().drop("", errors="ignore").sort_index()
        chosen = judgments["choice"].value_counts() if self.kind == "pairs" else pd.Series()
        scale = self.reading.scales.get(self.dimension)
        return {
            "kind": self.kind,
            "judgments": len(judgments),
            "raters": int(judgments["rater"].nunique()),
            "items": int(judgments["item"].nunique()),
            "sessions": int(judgments["session"].nunique()) if "session" in judgments else 0,
            "choices": {name: int(chosen.get(name, 0)) for name in ("a", "b", "tie")},
            "scale": None if scale is None else [float(end) for end in scale],
            "start": times.min().isoformat() if len(times) else None,
            "end": times.max().isoformat() if len(times) else None,
            "dimension": self.dimension,
            "dimensions": dict(self.dimensions),
            "set_aside": dict(self.reading.set_aside.get(self.dimension, {})),
            "left_out_of_tests": {str(reason): int(count) for reason, count in left_out.items()},
            "second_looks": int(judgments["repeat"].sum()),
            "simulated": bool(self.simulated),
            "warnings": list(self.warnings),
            "unused_columns": list(self.reading.unused_columns),
        }


_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def once_per_log(step: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Remember what a function of a log gave, until the log's frames are edited. The tests share most models."""
    parameters = signature(step)

    @wraps(step)
    def remembered(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        log, *rest = parameters.bind(*arguments, **keywords).arguments.values() if keywords else arguments
        assert isinstance(log, Log)
        key = (step.__module__, step.__qualname__, *rest, *sorted(keywords))
        return log._memory.result(key, lambda: step(*arguments, **keywords))

    return remembered


def require_log(log: object) -> None:
    """Refuse the usual first mistakes: a path or a DataFrame in place of a log."""
    if not isinstance(log, Log):
        raise InputError(f"This takes a log, not a {type(log).__name__}.", "Pass it through load(...) first.")


def with_states(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    states = measure_states(judgments, session_gap)
    return pd.concat([judgments.drop(columns=states.columns, errors="ignore"), states], axis=1)


def _rows(frame: pd.DataFrame, column: str, value: str) -> pd.DataFrame:
    wanted = frame[column] == value
    return frame if wanted.all() else frame[wanted]


@once_per_log
def _count_dimensions(log: Log) -> dict[str, int]:
    counts = log.every_dimension["dimension"].value_counts().sort_index()
    return {str(name): int(count) for name, count in counts.items() if count}


@once_per_log
def _number_looks(log: Log) -> pd.Series:
    rows = log.every_dimension
    return rows.groupby(["rater", "item", "repeat"], sort=False).ngroup()


@once_per_log
def _groups(log: Log, column: str) -> pd.Series:
    columns = log.group_columns
    before = columns[: columns.index(column)] if column in columns else columns
    return safe_groups(log.column(column), log.judgments["rater"], [log.groups(name) for name in before])


@once_per_log
def _fingerprint(log: Log) -> str:
    rows = pd.util.hash_pandas_object(log.every_dimension, index=False).to_numpy()
    return hashlib.sha256(np.sort(rows).tobytes() + log.dimension.encode()).hexdigest()


@once_per_log
def _along(log: Log, dimension: str) -> Log:
    return replace(log, dimension=dimension, whole=log.whole and log.whole.along(dimension))
