"""Turn one batch of a table into plain rows, setting aside those that are not judgments."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audit_helpers.reading import keys, limits, names, roles, sides
from audit_helpers.reading.answers import add_gold, dimension_of_gold, read_choices, with_strength
from audit_helpers.reading.cells import BadCell, as_count, as_number, as_seconds, as_text, refuse_first
from audit_helpers.reading.chats import USER
from audit_helpers.reading.choices import Spellings
from audit_helpers.reading.formats.base import IDENTITY, REASON, UNMOVED
from audit_helpers.reading.layout import Layout, flag
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.own_columns import own_columns
from audit_helpers.reading.rating_scales import read_ratings
from audit_helpers.reading.result import OVERALL
from audit_helpers.reading.scales import as_measure
from audit_helpers.reading.sides import HASHED as HASHED
from audit_helpers.reading.text_bytes import as_bytes, to_arrow
from audit_helpers.settings import Settings

LABELS = (
    *("session", "item", "model_a", "model_b", "team", "shift"),
    *("language", "group", "timezone", "simulated"),
)
SCORES = ("order", "authenticity_a", "authenticity_b", "style_a", "style_b")
_STATUSES = {
    **dict.fromkeys(
        ("skipped", "skip", "cancelled", "canceled", "discarded", "expired", "ignore", "deleted"), "skipped"
    ),
    **dict.fromkeys(("rejected", "reject"), "rejected"),
    **dict.fromkeys(("draft", "in_progress", "in progress"), "draft"),
}
_SKIP_FLAGS = ("skipped", "is_skipped", "was_skipped", "was_cancelled", "deleted", "is_deleted")


@dataclass
class Tally:
    """What was set aside. A dimension of None stands for every dimension."""

    counts: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    rejected: set[str] = field(default_factory=set)
    """Identities, since an earlier export may hold the same judgment before it was rejected."""
    skips: set[tuple[str, int]] = field(default_factory=set)
    """The rater and the item's key, for each skip."""
    raters: set[str] = field(default_factory=set)

    def update(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.rejected |= other.rejected
        self.skips |= other.skips
        self.raters |= other.raters


def plain_rows(
    table: pd.DataFrame, layout: Layout, settings: Settings, tally: Tally, for_writing: bool
) -> pd.DataFrame:
    """A row per kept judgment and dimension, with times still as text. The index is the file's row.

    `for_writing` adds the texts as they came, and the user's columns of long texts.
    """
    scored = [own for pair in layout.scores.values() for own in pair]
    expected = {
        *layout.columns.values(),
        *layout.choices.values(),
        *layout.context,
        *layout.item_columns,
        *scored,
    }
    table = table.assign(**dict.fromkeys(expected - set(table.columns)))
    table = _set_aside_whole_rows(table, layout, tally)
    spellings = Spellings(settings.choices, layout.response_columns())
    shown = _shown(table, layout, for_writing)
    shared = pd.concat([shown, _about_the_work(table, layout, settings)], axis=1)
    if "gold" in layout.columns:
        add_gold(shared, as_text(table[layout.columns["gold"]]), spellings, layout)
    own = own_columns(table, layout, settings, with_long=for_writing)
    shared = pd.concat(
        [shared, pd.DataFrame({name: own[name].array for name in own}, index=table.index)], axis=1
    )
    others = table[layout.free(table) + [own for name, own in layout.columns.items() if name == "rationale"]]
    parts = []
    for view, answer_columns in _views(shared, others, layout, settings):
        for name, column in answer_columns.items():
            if layout.kind == "ratings":
                answers = read_ratings(table[column], spellings)
            else:
                answers = read_choices(table[column], shown, spellings, layout)
                if layout.strength in table:
                    answers = with_strength(answers, table[layout.strength])
                answers = answers.assign(**_scores(table, name, layout))
            if name == dimension_of_gold(layout):
                answers = _with_roles(answers, table, shown, spellings, layout)
            answers["dimension"] = _dimension(table, name, layout)
            parts.append(_answered(view, answers, tally))
    rows = pd.concat(parts)
    if "gold" in rows and len(layout.choices) > 1:
        rows["gold"] = rows["gold"].where(rows["dimension"] == dimension_of_gold(layout))
    return sides.as_seen(rows, layout, settings) if "swapped" in rows else rows


def _with_roles(
    answers: pd.DataFrame, table: pd.DataFrame, shown: pd.DataFrame, spellings: Spellings, layout: Layout
) -> pd.DataFrame:
    answer = "rating" if layout.kind == "ratings" else "choice"
    for role in ("prelabel", "review"):
        if column := layout.columns.get(role):
            stands = roles.approved(table, column) & (role == "review")
            cells = as_text(table[column]).mask(stands, "")
            if layout.kind == "ratings":
                read = read_ratings(cells, spellings)
            else:
                read = read_choices(cells, shown, spellings, layout)
            answers[role] = read[answer].where(read["reason"].isna()).mask(stands, answers[answer])
    return answers


def _views(
    shared: pd.DataFrame, others: pd.DataFrame, layout: Layout, settings: Settings
) -> list[tuple[pd.DataFrame, dict[str, str]]]:
    """For each item that a row of the file holds, its plain columns and each dimension's column of answers."""
    if layout.questions:
        items = [(shared.assign(item=column), {OVERALL: column}) for column in layout.choices.values()]
    elif layout.kind == "ratings" and layout.scores:
        items = []
        for side, letter in enumerate("ab"):
            alone = sides.one_side(shared, side, layout, settings)
            if "item" in alone and not {"response_a", "model_a"} & set(alone.columns):
                alone["item"] = alone["item"].mask(alone["item"] != "", alone["item"] + f"/{letter}")
            items.append((alone, {name: pair[side] for name, pair in layout.scores.items()}))
    else:
        items = [(shared, layout.choices)]
    views = []
    for at, (rows, columns) in enumerate(items):
        keyed = keys.with_keys(rows, others)
        keyed["_pair"] += np.uint64(at)  # two items of one row are no duplicates, even if they are alike
        views.append((keyed, columns))
    return views


def _dimension(table: pd.DataFrame, name: str, layout: Layout) -> pd.Series:
    if "dimension" in layout.columns:
        return as_text(table[layout.columns["dimension"]]).replace("", OVERALL)
    return pd.Series(name, index=table.index, dtype="str")


def _answered(shared: pd.DataFrame, answers: pd.DataFrame, tally: Tally) -> pd.DataFrame:
    reason = answers.pop("reason")
    reason = reason.mask(reason.isna() & (shared["rater"] == ""), "no rater")
    aside = reason.notna().to_numpy()
    rows = shared.assign(**{name: answers[name].array for name in answers})
    if not aside.any():
        return rows
    tally.counts.update(zip(answers["dimension"][aside], reason[aside], strict=True))
    skipped = (reason == "skipped").to_numpy()
    tally.skips.update(zip(rows["rater"][skipped], rows["_item"][skipped].tolist(), strict=True))
    return rows[~aside]


def _set_aside_whole_rows(table: pd.DataFrame, layout: Layout, tally: Tally) -> pd.DataFrame:
    raters = as_text(table[layout.columns["rater"]])
    tally.raters.update(raters.unique().tolist())
    reason = as_text(table[REASON]) if REASON in table else pd.Series("", index=table.index, dtype="str")
    if "status" in layout.columns:
        status = as_text(table[layout.columns["status"]]).str.lower().map(_STATUSES).astype("str").fillna("")
        reason = reason.mask(reason == "", status)
    for column in names.named(layout.free(table), _SKIP_FLAGS):
        reason = reason.mask(as_text(table[column]).str.lower().isin(["true", "1", "yes"]), "skipped")
    aside = (reason != "").to_numpy()
    if not aside.any():
        return table
    dimensions: list[str | None] = [None for _ in range(aside.sum())]
    if "dimension" in layout.columns:
        dimensions = [name or None for name in as_text(table[layout.columns["dimension"]][aside])]
    tally.counts.update(zip(dimensions, reason[aside], strict=True))
    if IDENTITY in table:
        tally.rejected.update(as_text(table[IDENTITY][(reason == "rejected").to_numpy()]))
    if (skipped := (reason == "skipped").to_numpy()).any():
        items = keys.item_keys(_shown(table[skipped], layout, exact=False))
        tally.skips.update(zip(raters[skipped], items.tolist(), strict=True))
    return table[~aside]


def _shown(table: pd.DataFrame, layout: Layout, exact: bool) -> pd.DataFrame:
    """What the rater was shown: the texts, and the names of the item and its models."""
    own = {name: table[column] for name, column in layout.sided().items()}
    plain: dict[str, pd.Series] = {
        name: as_text(own[name]) for name in ("item", "model_a", "model_b") if name in own
    }
    if layout.item_columns:
        plain["item"] = keys.item_names(table[layout.item_columns])
    context = [(role, table[column]) for column, role in layout.context.items()]
    if "prompt" in own:
        context.append((USER, own["prompt"]))
    responses = [own[name] for name in ("response_a", "response_b") if name in own]
    if context or responses:
        texts = read_texts(context, responses, exact)
        plain |= texts.columns
        layout.warnings += [
            f'Some cells of "{column}" begin as a list of chat messages but are cut short or broken, '
            "and were scored as they stand. Export them again, as JSON Lines if you can."
            for column in texts.broken
        ]
    if "reference" in own:
        plain["reference"] = read_texts([], [own["reference"]], exact=False).columns["response_a"]
    for name in names.TEXTS:
        if name in plain:
            _refuse_long_text(plain[name].rename(own[name].name if name in own else name))
    rows = pd.DataFrame(
        {name: _values(plain[name]) for name in sorted(plain)}, index=pd.RangeIndex(len(table))
    )
    return keys.with_text_hashes(rows.set_axis(table.index))


def _values(column: pd.Series) -> pd.Series:
    return column.reset_index(drop=True)


def _refuse_long_text(texts: pd.Series) -> None:
    longest_in_bytes = np.diff(as_bytes(to_arrow(texts))[1], prepend=0).max(initial=0)
    if longest_in_bytes > limits.FIELD_CHARACTERS:
        problem = f"which is over the limit of {limits.FIELD_CHARACTERS // limits.MB} MB a field."
        refuse_first(texts.str.len() > limits.FIELD_CHARACTERS, texts, problem)


def _about_the_work(table: pd.DataFrame, layout: Layout, settings: Settings) -> pd.DataFrame:
    own = {name: table[column] for name, column in layout.sided().items()}
    texts = {"rater", "time", "started", "rationale", *LABELS} - {"item", "model_a", "model_b"}
    plain = {name: as_text(own[name]) for name in texts if name in own}
    if layout.date is not None and layout.date in table:
        for name in {"time", "started"} & set(plain):
            plain[name] = with_date(plain[name], as_text(table[layout.date]))
    for name in (*SCORES, "duration", "attention_check", *names.MEASURES):
        if name in own and (numbers := _numbers(name, own[name], layout, settings)) is not None:
            plain[name] = numbers
    if (kinds := layout.columns.get("machine", layout.kind_of_rater)) in table:
        plain |= dict(roles.machine_marks(table[kinds]))
        plain["rater"] = plain["rater"].mask(plain["machine"] & (plain["rater"] == ""), as_text(table[kinds]))
    if "swapped" in own:
        plain["swapped"] = sides.as_flags(own["swapped"])
    for name in (IDENTITY, UNMOVED):
        if name in table:
            plain[name] = as_text(table[name])
    return pd.DataFrame({name: plain[name].array for name in sorted(plain)}, index=table.index)


def with_date(clocks: pd.Series, dates: pd.Series) -> pd.Series:
    """Put the date before each time that has none."""
    bare = clocks.str.match(r"\d\d?:\d\d(:[\d.,]+)?\s*([AaPp]\.?[Mm]\.?)?\s*(Z|[A-Z]{3,4}|[+-][\d:]+)?$")
    return clocks.mask(bare, dates.str.replace(r"[T ]00:00:00$", "", regex=True) + " " + clocks)


def _scores(table: pd.DataFrame, dimension: str, layout: Layout) -> dict[str, np.ndarray]:
    """A cell that is no number, such as "not sure", is no score."""
    if dimension not in layout.scores:
        return {}
    scores = {}
    for name, column in zip(("score_a", "score_b"), layout.scores[dimension], strict=True):
        texts = as_text(table[column]).str.replace(",", ".")
        numbers = texts.where(texts.str.fullmatch(r"[-+]?[0-9]{0,15}\.?[0-9]{1,20}"), "")
        scores[name] = as_number(numbers).to_numpy()
    return scores


def _numbers(name: str, cells: pd.Series, layout: Layout, settings: Settings) -> pd.Series | None:
    try:
        if name == "duration":
            seconds = as_seconds(cells, names.seconds_in_unit(str(cells.name)), layout.decimal_comma)
            return seconds.where(seconds >= 0)
        if name in names.MEASURES:
            return as_measure(cells, layout.decimal_comma)
        return (as_count if name == "order" else as_number)(cells, layout.decimal_comma)
    except BadCell as error:
        name = name if name in layout.columns else name.removesuffix("_a")
        if name in settings.columns or as_text(cells).str.fullmatch(r"[-+−\d.,: ]*\d ?[a-z]{0,3}").any():
            remedy = f"Correct it, or leave the column out with {flag(name, '')}."
            raise BadCell(error.row, str(error), remedy, code="not_a_number") from None
        layout.ignore(name, "holds no numbers")
        return None
