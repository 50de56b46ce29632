"""A log: judgments that have been read, scored, oriented and placed in their sessions."""

import hashlib
import json
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, Literal, NoReturn, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from audit_helpers.errors import InputError, Reason
from audit_helpers.log.definitions import (
    Definition,
    as_scores,
    as_table,
    define_style,
    scores_columns,
    without_far_out_scores,
)
from audit_helpers.log.disclosure import POOLED, group_names, names_of_people, safe_groups, too_few_raters
from audit_helpers.log.sentinels import SENTINEL, SentinelKey
from audit_helpers.log.sessions import with_states
from audit_helpers.log.states import STATE_MEASURES
from audit_helpers.log.tables import LazyColumns, Sides, Tables, for_each_row, table_columns, text_columns
from audit_helpers.reading import Reading
from audit_helpers.reading.result import OWN
from audit_helpers.scoring.rated_sample import ScoreFit
from audit_helpers.scoring.styles import STYLES, Style
from audit_helpers.scoring.texts import BUILT_IN_PARTS, Sources, read_again
from audit_helpers.settings import Settings, require_one_of

LogKind = Literal["pairs", "ratings"]
# These break the measures down without being asked to.
USUAL_GROUPS = ("team", "language")
ONLY_MACHINES = Reason(
    "only_machines",
    "Every answer is a model's, and a model has no sessions and does not tire.",
    "Add people's answers to test for a shift.",
)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def once_per_log(step: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Remember what a function of a log gave. Each caller gets a frame of its own, whose data pandas shares."""

    @wraps(step)
    def remembered(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        log, *rest = arguments or [keywords["log"]]
        log = require_log(log)
        key = (step.__module__, step.__qualname__, *rest, *keywords.items())
        if key not in log._results:
            log._results[key] = step(*arguments, **keywords)
        result = log._results[key]
        is_editable = isinstance(result, pd.DataFrame | pd.Series | dict)
        return cast(_Result, copy(result) if is_editable else result)

    return remembered


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Judgments that have been read, scored and placed in their sessions. `load` returns one.

    Look at it with `table()`, narrow it with `where()`, and add a column with `assign()` or a style with
    `with_style()`. Each gives something new: a log never changes, and editing a frame that it gave you changes only
    that frame. Raters are numbered, and machines' answers are kept apart in `judges`.

    Examples
    --------
    >>> table = log.table()
    >>> late = log.where(table["minutes"] > 30)
    >>> bool(late.table()["minutes"].min() > 30)
    True
    """

    tables: Tables
    dimension: str
    settings: Settings
    reading: Reading
    """What was read, without its judgments."""
    simulated: str = ""
    """What the simulator planted; empty for a real log."""
    rater_ids: tuple[str, ...] = ()
    score_fit: ScoreFit | None = None
    """How well the built-in score fits the user's own ratings, if they gave any."""
    styles: Mapping[str, Style] = field(default_factory=lambda: STYLES)
    source: Sources | None = None
    """What `load` was given, from which the texts can be read again."""
    whole: "Log | None" = None
    """The log that this one is a part of, in which every look at an item can be seen."""
    sentinel_key: SentinelKey | None = None
    """Of the plan that mixed sentinels into this work."""
    _results: dict[Hashable, object] = field(init=False, default_factory=dict)
    """What `once_per_log` has worked out."""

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
            A column is there only if the log has what it needs. `a` and `b` are as the rater saw them.

            - `rater`, `item`, `session`: numbers. The same two texts are one item, whichever way round they
              were shown. `item_id` is the log's own id.
            - The plain columns. `grade` runs from +1, the strongest for `a`, to −1. Times are in UTC, and
              durations in seconds. For another dimension, use `log.along(NAME).table()`.
            - `minutes`, `position`: the minutes and the judgments that had gone by in the session.
            - `since_pause`, `hour`, `day`, `earlier_work`: minutes since a pause, the local hour, the day's
              number, and the judgments in the 24 hours before the session.
            - NAME_a and NAME_b (NAME for ratings): each style's scores. `rationale_words`: a rationale's length.
            - `repeat`: whether the rater had judged the item before. `left_out`: why the tests skip it.
            - Your other columns. One that has a name above gets `_own` added.
            - `file`, `row`: where it came from, counting rows from 0, to join back on.

        Examples
        --------
        >>> log.table()[["rater", "choice", "minutes"]].shape[1]
        3
        """
        wanted, rows = [columns] if isinstance(columns, str) else columns, self.judgments.index
        built = {name: build() for name, build in self._columns.items() if wanted is None or name in wanted}
        if texts:
            read = text_columns(read_again(self.source, self.settings, self.reading).loc[rows], self.given)
            built |= {name: text for name, text in read.items() if name not in built}
        names = built if wanted is None else [name for name in wanted if name in built]
        return pd.DataFrame({name: built[name] for name in names}, rows).reset_index(drop=True)

    def where(self, keep: ArrayLike) -> "Log":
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
        kept = for_each_row(self.judgments.index, keep, "The condition")
        if kept.dropna().size and pd.api.types.infer_dtype(kept) != "boolean":
            cause = "The condition must be true or false for each judgment."
            raise InputError(cause, 'Give one such as log.table()["minutes"] > 30.')
        kept = kept.astype("boolean").fillna(False).astype(bool)
        if not kept.any():
            raise InputError("No judgment meets the condition.", "Check its values against log.table().")
        rows = self.looks.isin(self.looks.loc[kept.index[kept]])
        rows.loc[kept.index] = kept
        return self.with_answers(self.answers[rows])

    def assign(self, **columns: ArrayLike) -> "Log":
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
            if OWN + name not in self.given and name in (*self.judgments, *self._columns):
                raise InputError(f"The log has a column of its own called {name}.", "Choose another name.")
        rows = self.judgments.index
        added = {OWN + name: for_each_row(rows, values, name) for name, values in columns.items()}
        return replace(self, tables=replace(self.tables, given=self.given.assign(**added)))

    def with_style(self, name: str, definition: Definition, validity: float | None = None) -> "Log":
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
        table = {**as_table(name, definition), **({} if validity is None else {"validity": validity})}
        settings = replace(self.settings, styles={**self.settings.styles, name: table})
        style = define_style(name, settings)
        if style.unused_fit:
            warned = replace(self.reading, warnings=(*self.warnings, str(style.unused_fit)))
            return replace(self, styles={name: style, **self.styles}, reading=warned)
        scores, notes = _scores_of(self, style)
        replaced = list(BUILT_IN_PARTS) if name == "authenticity" else []

        def scored(log: Log) -> Log:
            tables = replace(log.tables, responses=log.responses.drop(columns=replaced, errors="ignore"))
            return replace(
                log,
                tables=tables.with_scores({name: scores}, varying=[name]),
                styles={**log.styles, name: style},
                settings=replace(log.settings, styles=settings.styles),
                reading=replace(log.reading, notes=log.reading.notes + notes),
                whole=log.whole and scored(log.whole),
            )

        return scored(self)

    def column(self, name: str) -> pd.Series:
        """One column of `table()`, indexed as `judgments` is."""
        columns, judgments = self._columns, self.judgments
        if name in columns:
            return columns[name]().rename(name)
        if name in judgments:
            return judgments[name]
        if name == "model" and "model_a" in columns:
            a, b = (judgments[f"model_{end}"].astype(str) for end in ("first", "second"))
            return a.where(a < b, b) + " against " + b.where(a < b, a)
        # The user's name for a column that was read as a plain one.
        plain = {own: plain for plain, own in self.reading.columns.items() if plain in columns}
        require_one_of(name, columns | plain, "column of this log")
        return columns[plain[name]]().rename(name)

    def column_names(self) -> list[str]:
        """The columns of `table()`."""
        return list(self._columns)

    def numeric_columns(self) -> list[str]:
        """The names that can serve as a measure or a state."""
        return [name for name, build in self._columns.items() if build().dtype.kind in "biuf"]

    @cached_property
    def _columns(self) -> LazyColumns:
        return table_columns(self.judgments, self.given, self.styles, self.reading)

    @property
    def kind(self) -> LogKind:
        return "ratings" if "rating" in self.tables.answers else "pairs"

    @property
    def item_word(self) -> str:
        """What the report calls an item."""
        return "pair" if self.kind == "pairs" else "response"

    @property
    def warnings(self) -> tuple[str, ...]:
        """Doubts about the reading that could change a result."""
        return tuple(self.reading.warnings)

    @property
    @once_per_log
    def dimensions(self) -> dict[str, int]:
        """How many judgments people made in each."""
        counts = self.answers["dimension"].value_counts().sort_index()
        answered = {str(name): int(count) for name, count in counts.items() if count}
        return answered if self.dimension in answered else answered | {self.dimension: 0}

    @property
    def answers(self) -> pd.DataFrame:
        """People's answers: a row for each judgment and dimension, with the numbers of its two responses."""
        return self.tables.answers.copy(deep=False)

    @property
    def responses(self) -> pd.DataFrame:
        """A row for each response, by its number, with its scores."""
        return self.tables.responses.copy(deep=False)

    @property
    def pairs(self) -> pd.DataFrame:
        """The texts of up to 20,000 items: pair_key, prompt, first, second, reference."""
        return self.tables.pairs.copy(deep=False)

    @property
    def given(self) -> pd.DataFrame:
        """Each row's file and row, and the user's own columns. They may name people, so no output holds them."""
        return self.tables.given.copy(deep=False)

    @property
    def every_dimension(self) -> pd.DataFrame:
        """`answers`, with their responses' scores as NAME_first and NAME_second."""
        return self.tables.whole_view.copy(deep=False)

    @property
    @once_per_log
    def judgments(self) -> pd.DataFrame:
        """The primary dimension's rows of `every_dimension`. The pairs of one ranking share an `answer`."""
        wanted = self.answers["dimension"] == self.dimension
        return self.every_dimension if wanted.all() else self.tables.view(self.answers[wanted])

    @property
    @once_per_log
    def tested(self) -> pd.DataFrame:
        """The judgments that tests use."""
        wanted = (self.judgments["left_out"] == "") & (self.untestable is None)
        return self.judgments if wanted.all() else self.judgments[wanted]

    @property
    def judges(self) -> pd.DataFrame:
        """Machines' judgments of the primary dimension: as `judgments`, with a `judge`'s name and no session."""
        answers = self.tables.machine_answers
        return self.tables.view(answers[answers["dimension"] == self.dimension])

    @cached_property
    def untestable(self) -> Reason | None:
        """Why none of the primary dimension's judgments is tested, whatever they hold."""
        if self.whole is not None:
            return self.whole.untestable
        if self.judgments.empty:
            return ONLY_MACHINES
        return too_few_raters(self.judgments["rater"], self.answers["rater"], f"answered {self.dimension}")

    @property
    @once_per_log
    def looks(self) -> pd.Series:
        """For each row of every dimension, a number that the answers of one look at an item share."""
        return self.answers.groupby(["rater", "item", "repeat"], sort=False).ngroup()

    @property
    def session_state(self) -> str | None:
        """The column that says how far into its session a judgment was."""
        return next((name for name in ("minutes", "position") if name in self.tables.answers), None)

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
        return "emotional_first" in self.judgments

    @property
    def group_columns(self) -> tuple[str, ...]:
        """What the measures are broken down by: the `by` setting, and the log's teams and languages."""
        asked = self.settings.by
        present = [name for name in USUAL_GROUPS if name in self.judgments]
        usual = [name for name in present if self.reading.columns.get(name) not in asked]
        return tuple(dict.fromkeys([*asked, *usual]))

    def grouped_by(self, *columns: str) -> "Log":
        """The log with more `group_columns`, so that the five-person rule holds across them all."""
        by = tuple(dict.fromkeys([*self.settings.by, *columns]))
        return self if by == self.settings.by else replace(self, settings=replace(self.settings, by=by))

    @once_per_log
    def groups(self, column: str) -> pd.Series:
        """Each judgment's group in a column, fit to share.

        Groups are pooled until none gives away fewer than five raters. A group that is a person, such as a
        reviewer, is numbered from the busiest: `pd.crosstab(log.groups(name), log.column(name))` says who is who.
        """
        columns = self.group_columns
        before = columns[: columns.index(column)] if column in columns else columns
        shown, raters = [self.groups(name) for name in before], self.judgments["rater"]
        groups = safe_groups(group_names(self.column(column).to_frame(column), column), raters, shown)
        tested = self.tested.index
        if len(tested) < len(groups):  # Counts are of all judgments, and estimates of these.
            still_safe = safe_groups(groups[tested], raters[tested], [other[tested] for other in shown])
            groups = groups.where(groups.isin(still_safe.unique()), POOLED)
        by_size = groups.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        people = self.names_of_people(column, by_size.index)
        return groups.replace({name: f"person {number}" for number, name in enumerate(people, 1)})

    def names_of_people(self, column: str, groups: Collection[str]) -> list[str]:
        """Those of a column's groups that shared output may not name."""
        columns = [column, self.reading.columns.get(column, "")]
        return names_of_people(groups, columns, self.reading.rater_names)

    @property
    def planted(self) -> dict[str, float]:
        """The simulator's planted effects, if the log says what they were."""
        try:
            return {name: value for name, value in json.loads(self.simulated).items() if type(value) is float}
        except (ValueError, AttributeError):
            return {}

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that was read or measured."""
        digest = hashlib.sha256(self.dimension.encode())
        for table in (self.answers, self.responses, self.tables.machine_answers):
            if table.size:
                digest.update(np.sort(pd.util.hash_pandas_object(table, index=False).to_numpy()).tobytes())
        return digest.hexdigest()

    def along(self, dimension: str) -> "Log":
        """The same log, with another dimension as its primary one."""
        known = [*self.dimensions, *self.tables.machine_answers["dimension"].unique()]
        require_one_of(dimension, dict.fromkeys(known), "dimension of this log")
        return self if dimension == self.dimension else self._along(dimension)

    @once_per_log
    def _along(self, dimension: str) -> "Log":
        return replace(self, dimension=dimension, whole=self.whole and self.whole.along(dimension))

    def with_answers(self, answers: pd.DataFrame) -> "Log":
        """The log with other rows, made from its `answers` or its `judgments`. It remembers its `whole`."""
        return replace(self, tables=replace(self.tables, answers=answers), whole=self.whole or self)

    def ordinary(self) -> "Log":
        """The log without its sentinels, for whatever describes or writes out its own labels."""
        is_sentinel = self.answers["left_out"] == SENTINEL
        return self.with_answers(self.answers[~is_sentinel]) if is_sentinel.any() else self

    def keeping(self, keep: pd.Series) -> "Log":
        """Only some rows of `judgments`, without the other dimensions."""
        return self.with_answers(self.answers[keep.reindex(self.answers.index, fill_value=False)])

    def with_session_gap(self, minutes: float) -> "Log":
        # From the view, whose columns of scores are then shared and not gathered again.
        tables = replace(self.tables, answers=with_states(self.every_dimension, minutes))
        return replace(self, tables=tables, settings=replace(self.settings, session_gap=minutes))

    def describe(self) -> dict[str, Any]:
        """The `data` object of results.json."""
        judgments = self.judgments
        times = judgments["time"].dropna() if "time" in judgments else pd.Series()
        left_out = judgments["left_out"].value_counts().drop("", errors="ignore").sort_index()
        chosen = judgments.get("choice", pd.Series()).value_counts() if not self.untestable else pd.Series()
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
            "dimensions": self.dimensions,
            "set_aside": dict(self.reading.set_aside.get(self.dimension, {})),
            "left_out_of_tests": {str(reason): int(count) for reason, count in left_out.items()},
            "second_looks": int(judgments["repeat"].sum()),
            "simulated": bool(self.simulated),
            "warnings": list(self.warnings),
            "unused_columns": list(self.reading.unused_columns),
        }


def require_log(log: object) -> Log:
    """Refuse the usual first mistakes: a path or a DataFrame in place of a log."""
    if not isinstance(log, Log):
        raise InputError(f"This takes a log, not a {type(log).__name__}.", "Pass it through load(...) first.")
    return log


def _scores_of(log: Log, style: Style) -> tuple[Sides, tuple[str, ...]]:
    """A new style's scores for the sides a and b, and any note on them."""
    sides = "a" if log.kind == "ratings" else "ab"
    if style.scorer is None:
        columns = scores_columns(style, log.given, sides)
        if not columns:
            remedy = 'Give a list of phrases, a function, a fitted style, or {"columns": [A, B]}.'
            raise InputError(f'The style "{style.name}" has no definition.', remedy)
        own = as_scores(log.given[columns[0]]), as_scores(log.given[columns[-1]])
        return without_far_out_scores(style.name, own, log.kind == "ratings")
    if "pair_key" not in log.tables.answers:
        cause = f'The log has no response texts to score for "{style.name}".'
        raise InputError(cause, "Define it by columns.")
    rows = read_again(log.source, log.settings, log.reading, style)
    return (rows[f"text_{style.name}_a"], rows[f"text_{style.name}_{sides[-1]}"]), ()
