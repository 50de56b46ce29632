"""A log: judgments that have been read, scored, oriented and placed in their sessions."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from audit_helpers.measuring.authenticity import ScoreFit
from audit_helpers.measuring.items import orient_items
from audit_helpers.measuring.sessions import measure_states
from audit_helpers.reading import Reading
from audit_helpers.settings import Settings

STATE_MEASURES = ("workload", "deadline", "stress", "fatigue")
FAR_OUT_GAP = 8
_CARRIED = (
    *("choice", "grade", "dimension", "time", "utc_offset", "order", "duration", "gold"),
    *("team", "language", "group", "prompt_key", "prompt_length"),
    *STATE_MEASURES,
    *(f"{measure}_group" for measure in STATE_MEASURES),
)


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """What `load` returns. Raters, items and sessions are numbered: no table here holds a rater's id."""

    every_dimension: pd.DataFrame
    """One row a judgment and dimension, indexed by its row in the reading."""
    dimension: str
    settings: Settings
    pairs: pd.DataFrame
    """The texts of up to 20,000 pairs: pair_key, prompt, first, second, reference."""
    reading: Reading
    """What was read, without its judgments."""
    simulated: str = ""
    """What the simulator planted; empty for a real log."""
    rater_ids: tuple[str, ...] = ()
    score_fit: ScoreFit | None = None
    """How well the built-in score fits the user's own ratings, if they gave any."""
    _results: dict = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        counts = self.describe()
        sizes = ", ".join(f"{counts[name]:,} {name}" for name in ("judgments", "raters", "items", "sessions"))
        return f"<{'Simulated log' if self.simulated else 'Log'} of {self.dimension}: {sizes}>"

    @cached_property
    def dimensions(self) -> dict[str, int]:
        counts = self.every_dimension["dimension"].value_counts().sort_index()
        return {str(name): int(count) for name, count in counts.items()}

    @cached_property
    def judgments(self) -> pd.DataFrame:
        if len(self.dimensions) == 1:
            return self.every_dimension
        return self.every_dimension[self.every_dimension["dimension"] == self.dimension]

    @cached_property
    def tested(self) -> pd.DataFrame:
        """The judgments that tests use."""
        usable = self.judgments["left_out"] == ""
        return self.judgments if usable.all() else self.judgments[usable]

    @property
    def session_state(self) -> str | None:
        """The column that says how far into its session a judgment was."""
        return next((name for name in ("minutes", "position") if name in self.every_dimension), None)

    @property
    def sessions_unmarked(self) -> bool:
        """Whether a rater's whole run of work had to be taken for one session."""
        judgments = self.judgments
        return self.session_state == "position" and not {"declared_session", "time"} & set(judgments)

    @cached_property
    def state_measures(self) -> list[str]:
        return [name for name in STATE_MEASURES if name in self.tested and self.tested[name].notna().any()]

    @property
    def built_in_score(self) -> bool:
        return "emotional_first" in self.every_dimension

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
        rows = pd.util.hash_pandas_object(self.every_dimension, index=False).to_numpy()
        return hashlib.sha256(np.sort(rows).tobytes() + self.dimension.encode()).hexdigest()

    def along(self, dimension: str) -> "Log":
        """The same log, with another dimension as its primary one."""
        # Kept, so that every notebook of a run shares its fitted models.
        return self._results.setdefault(("along", dimension), replace(self, dimension=dimension))

    def derived(self) -> list["Log"]:
        """This log, and every other that it remembers having been turned into."""
        return [
            self,
            *(
                each
                for kept in self._results.values()
                if isinstance(kept, Log) and kept is not self
                for each in kept.derived()
            ),
        ]

    def keeping(self, keep: pd.Series) -> "Log":
        """Only some of this dimension's judgments, in the states that they had."""
        return replace(self, every_dimension=self.judgments[keep])

    def with_session_gap(self, minutes: float) -> "Log":
        settings = replace(self.settings, session_gap=minutes)
        return replace(self, every_dimension=_with_states(self.every_dimension, minutes), settings=settings)

    def describe(self) -> dict[str, Any]:
        """The `data` object of results.json."""
        judgments = self.judgments
        times = judgments["time"].dropna() if "time" in judgments else pd.Series()
        left_out = judgments["left_out"].value_counts().drop("", errors="ignore").sort_index()
        return {
            "judgments": len(judgments),
            "raters": int(judgments["rater"].nunique()),
            "items": int(judgments["item"].nunique()),
            "sessions": int(judgments["session"].nunique()) if "session" in judgments else 0,
            "choices": {name: int((judgments["choice"] == name).sum()) for name in ("a", "b", "tie")},
            "start": times.min().isoformat() if len(times) else None,
            "end": times.max().isoformat() if len(times) else None,
            "dimension": self.dimension,
            "dimensions": self.dimensions,
            "set_aside": dict(self.reading.set_aside.get(self.dimension, {})),
            "left_out_of_tests": {str(reason): int(count) for reason, count in left_out.items()},
            "second_looks": int(judgments["repeat"].sum()),
            "simulated": bool(self.simulated),
        }


_Step = TypeVar("_Step", bound=Callable)


def once_per_log(step: _Step) -> _Step:
    """Remember what `step(log, *arguments)` gave. The predictions share most of their models."""

    @wraps(step)
    def remembered(log: Log, *arguments: Any) -> Any:
        key = (step.__qualname__, *arguments)
        if key not in log._results:
            log._results[key] = step(log, *arguments)
        return log._results[key]

    return cast(_Step, remembered)


def build_log(reading: Reading, pairs: pd.DataFrame, settings: Settings) -> Log:
    """From a reading whose texts went through a `TextMeasurer`."""
    plain = reading.judgments
    raters, rater_ids = pd.factorize(plain["rater"], sort=True)
    carried = plain[[name for name in _CARRIED if name in plain]]
    judgments = pd.concat([carried, orient_items(plain)], axis=1).assign(rater=raters)
    if "item" in plain:
        judgments["item_name"] = plain["item"]
    if "session" in plain:
        judgments["declared_session"] = _in_natural_order(plain["session"])
    notes = reading.notes + _blank_far_out_values(judgments)
    judgments = _with_states(judgments, settings.session_gap)
    look = ["dimension", "rater", "item"]
    recurring = judgments[judgments.duplicated(look, keep=False)]
    in_order = recurring.sort_values([name for name in ("career", "side", "first") if name in judgments])
    judgments["repeat"] = in_order.duplicated(look).reindex(judgments.index, fill_value=False)
    marks = plain["simulated"].dropna().unique() if "simulated" in plain else []
    return Log(
        every_dimension=judgments,
        dimension=reading.primary,
        settings=settings,
        pairs=pairs,
        reading=replace(reading, judgments=plain.iloc[:0].copy(), notes=notes),
        simulated="\n".join(sorted(str(mark) for mark in marks if str(mark).lower() not in _NOT_A_MARK)),
        rater_ids=tuple(rater_ids),
    )


_NOT_A_MARK = ("", "0", "false", "no")


def _blank_far_out_values(judgments: pd.DataFrame) -> tuple[str, ...]:
    """A few codes such as 99 for "no answer" would flatten a slope, and turn a real effect into a refutation."""
    far_out = {}
    for name in judgments.columns.intersection(STATE_MEASURES):
        low, high = judgments[name].quantile([0.1, 0.9])
        far_out[name] = ([name], ~judgments[name].between(2 * low - high, 2 * high - low) & (high > low))
    for name in ("custom", *["authenticity"] * ("emotional_first" not in judgments)):
        if f"{name}_first" in judgments:
            gap = (judgments[f"{name}_first"] - judgments[f"{name}_second"]).abs()
            far_out[name] = (
                [f"{name}_first", f"{name}_second"],
                gap > FAR_OUT_GAP * gap[gap > 0].quantile(0.9),
            )
    notes = []
    for name, (columns, far) in far_out.items():
        if count := int((far & judgments[columns[0]].notna()).sum()):
            judgments.loc[far, columns] = np.nan
            notes.append(
                f"In {count / len(judgments):.1%} of judgments, {name} is far outside the rest, "
                "and the tests take it as missing."
            )
    return tuple(notes)


def _with_states(judgments: pd.DataFrame, session_gap: float) -> pd.DataFrame:
    states = measure_states(judgments, session_gap)
    return pd.concat([judgments.drop(columns=states.columns, errors="ignore"), states], axis=1)


def _in_natural_order(names: pd.Series) -> np.ndarray:
    """Numbered so that s2 comes before s10."""
    codes, distinct = pd.factorize(names.fillna(""))
    padded = pd.Series(distinct).str.replace(r"\d+", lambda digits: digits[0].zfill(20), regex=True)
    return padded.rank(method="first").to_numpy()[codes]
