"""Turn one batch of a table into plain rows, setting aside those that are not judgments."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from audit_helpers.reading import keys, limits, names, roles, sides
from audit_helpers.reading.cells import (
    MISSING,
    BadCell,
    as_count,
    as_number,
    as_seconds,
    as_text,
    is_blank,
    refuse_first,
)
from audit_helpers.reading.chats import USER
from audit_helpers.reading.choices import (
    STRENGTHS,
    Spellings,
    kind_of_winner,
    named_side,
    strength_of,
    unknown_choice,
)
from audit_helpers.reading.formats.base import FOLLOWS, IDENTITY, PART, REASON, UNMOVED
from audit_helpers.reading.layout import Layout, each_as, listed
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
    names.key(status): reason
    for reason, statuses in {
        "skipped": "skipped skip cancelled canceled discarded expired ignore ignored deleted",
        "rejected": "rejected reject spam",
        "draft": "draft in_progress started unfinished incomplete",
        "abandoned": "abandoned returned timed_out timeout",
        "no rater's answer": "auto_accepted auto_submitted auto_filled prefilled survey_preview survey_test",
        "": "submitted completed complete done finished ok okay success valid final labeled labelled annotated "
        "answered rated delivered saved approved accepted auto_approved passed pass verified confirmed agreed "
        "upheld reviewed unreviewed not_reviewed pending pending_review in_review awaiting_review overridden "
        "overturned none na null ip_address",
    }.items()
    for status in statuses.split()
}
"""Why a row with each status is set aside. An overturned answer is still the rater's."""
_REASONS = {"blank": "no answer", "skip": "skipped", "apart": "not compared"}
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
    expected = {*layout.columns.values(), *layout.choices.values(), *layout.roles.values(), *layout.context}
    expected.update(layout.item_columns, *layout.scores.values())
    table = table.assign(**dict.fromkeys(expected - set(table.columns)))
    spellings = Spellings(settings.choices, layout.response_columns())
    table = _set_aside_whole_rows(table, layout, spellings, tally)
    shown = _shown(table, layout, for_writing)
    work = _about_the_work(table, layout, settings)
    own = own_columns(table, layout, settings, with_long=for_writing)
    theirs = pd.DataFrame({name: own[name].array for name in own}, index=table.index)
    shared = pd.concat([shown, work, theirs], axis=1)
    others = table[layout.free(table) + [own for name, own in layout.columns.items() if name == "rationale"]]
    shared = keys.with_keys(shared, others)
    if PART in table:  # two items of one record are no duplicates, even if they are alike
        shared["_pair"] += table[PART].to_numpy(dtype="uint64")
    if FOLLOWS in table:
        shared["_answer"] = np.cumsum(~_follows(table))
    parts = []
    for name, column in layout.choices.items():
        answers = _read(table[column], shown, spellings, layout)
        if layout.strength in table:
            answers = _with_strength(answers, table[layout.strength])
        answers = answers.assign(**_scores(table, name, layout), dimension=_dimension(table, name, layout))
        for role in roles.ROLES:
            if (name, role) in layout.roles:
                answers = answers.assign(**_of_a_role(role, table, name, answers, shown, spellings, layout))
        parts.append(_answered(shared, answers, _follows(table), tally))
    rows = pd.concat(parts)
    return sides.as_seen(rows, layout, settings) if "swapped" in rows else rows


def _follows(table: pd.DataFrame) -> np.ndarray:
    return table[FOLLOWS].eq(True).to_numpy() if FOLLOWS in table else np.zeros(len(table), dtype=bool)


def _read(cells: pd.Series, shown: pd.DataFrame, spellings: Spellings, layout: Layout) -> pd.DataFrame:
    """`rating`, or `choice` and its signed `_strength`; and the `reason` why a cell is neither."""
    if layout.kind == "ratings":
        return read_ratings(cells, spellings)
    codes, meanings = _meanings(as_text(cells), shown, spellings, layout).factorize()
    if cells.name in layout.reversed:
        meanings = [own.translate(str.maketrans("ab", "ba")) if own in STRENGTHS else own for own in meanings]
    columns = {
        "choice": pd.array([meaning.rstrip("123") for meaning in meanings], dtype="str").take(codes),
        "_strength": np.array([STRENGTHS.get(meaning, np.nan) for meaning in meanings], dtype=float)[codes],
        "reason": pd.array([_REASONS.get(meaning) for meaning in meanings], dtype="str").take(codes),
    }
    return pd.DataFrame(columns, index=cells.index)


def _meanings(answers: pd.Series, shown: pd.DataFrame, spellings: Spellings, layout: Layout) -> pd.Series:
    """Some logs name the winning model, or repeat the winning text."""
    meaning = spellings.meanings(answers)
    column = str(answers.name)
    if column not in layout.winners and meaning.ne("blank").any():
        layout.winners[column] = kind_of_winner(answers, meaning, shown, spellings, "best" in layout.given)
    for kind in ("model", "response"):
        by_name = layout.winners.get(column) == kind
        if f"{kind}_a" in shown and (by_name or meaning.isna().any()):
            named = named_side(answers, shown, kind)
            meaning = named.fillna(meaning) if by_name else meaning.fillna(named)
    if meaning.isna().any():
        maybe_rating = not {"response_a", "model_a"} & set(shown.columns) and "choice" not in layout.given
        raise unknown_choice(answers, meaning.isna(), maybe_rating)
    return meaning


def _with_strength(answers: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    texts = as_text(cells)
    given = texts.map({text: strength_of(text) for text in texts.unique()}).astype(float).to_numpy()
    signed = np.sign(answers["_strength"]) * given
    return answers.assign(_strength=np.where(np.isnan(given), answers["_strength"], signed))


def _of_a_role(
    role: str,
    table: pd.DataFrame,
    dimension: str,
    answers: pd.DataFrame,
    shown: pd.DataFrame,
    spellings: Spellings,
    layout: Layout,
) -> dict[str, pd.Series]:
    """The gold, the pre-label or the review, coded as the rater's answer is."""
    cells, answer = as_text(table[layout.roles[dimension, role]]), answers.columns[0]
    if role == "gold" and cells.str.lower().isin(["true", "false", "yes", "no", *MISSING]).all():
        # It marks the gold questions, rather than answering them.
        return {} if "attention_check" in layout.columns else {"attention_check": as_number(cells)}
    stands = roles.approved(table, str(cells.name)) & (role == "review")
    try:
        read = _read(cells.mask(stands, ""), shown, spellings, layout)
    except BadCell as error:
        if role not in layout.guessed:
            raise BadCell(error.row, error.cause, readings=each_as(role, [""])) from None
        layout.ignore(role, "does not hold answers")
        del layout.roles[dimension, role]
        return {}
    return {role: read[answer].where(read["reason"].isna()).mask(stands, answers[answer].array)}


def _dimension(table: pd.DataFrame, name: str, layout: Layout) -> pd.Series:
    if "dimension" in layout.columns:
        return as_text(table[layout.columns["dimension"]]).replace("", OVERALL)
    return pd.Series(name, index=table.index, dtype="str")


def _answered(shared: pd.DataFrame, answers: pd.DataFrame, follows: np.ndarray, tally: Tally) -> pd.DataFrame:
    reason = answers.pop("reason")
    reason = reason.mask(reason.isna() & (shared["rater"] == ""), "no rater")
    aside = reason.notna().to_numpy()
    rows = shared.assign(**{name: answers[name].array for name in answers})
    if not aside.any():
        return rows
    # A ranking that is set aside counts once.
    counted = aside & (~follows | (reason == _REASONS["apart"]).to_numpy())
    tally.counts.update(zip(answers["dimension"][counted], reason[counted], strict=True))
    skipped = (reason == "skipped").to_numpy()
    tally.skips.update(zip(rows["rater"][skipped], rows["_item"][skipped].tolist(), strict=True))
    return rows[~aside]


def _set_aside_whole_rows(
    table: pd.DataFrame, layout: Layout, spellings: Spellings, tally: Tally
) -> pd.DataFrame:
    raters = as_text(table[layout.columns["rater"]])
    tally.raters.update(raters.unique().tolist())
    reason = as_text(table[REASON]) if REASON in table else pd.Series("", index=table.index, dtype="str")
    if "status" in layout.columns:
        reason = reason.mask(reason == "", _by_status(table, reason == "", layout, spellings).array)
    for column in names.named(layout.free(table), _SKIP_FLAGS):
        reason = reason.mask(as_text(table[column]).str.lower().isin(["true", "1", "yes"]), "skipped")
    if spellings.declared("rejected") == "keep":  # however the tool or the status says so
        reason = reason.mask(reason == "rejected", "")
    aside = (reason != "").to_numpy()
    if not aside.any():
        return table
    counted = aside & ~_follows(table)
    dimensions: list[str | None] = [None for _ in range(counted.sum())]
    if "dimension" in layout.columns:
        dimensions = [name or None for name in as_text(table[layout.columns["dimension"]][counted])]
    tally.counts.update(zip(dimensions, reason[counted], strict=True))
    if IDENTITY in table:
        tally.rejected.update(as_text(table[IDENTITY][(reason == "rejected").to_numpy()]))
    if (skipped := (reason == "skipped").to_numpy()).any():
        items = keys.item_keys(_shown(table[skipped], layout, exact=False))
        tally.skips.update(zip(raters[skipped], items.tolist(), strict=True))
    return table[~aside]


def _by_status(table: pd.DataFrame, is_open: pd.Series, layout: Layout, spellings: Spellings) -> pd.Series:
    """Why each row's status sets it aside. One that is not known is asked about, unless every row has it."""
    statuses = as_text(table[layout.columns["status"]])
    declared = {"keep": "", "skip": "skipped"}
    known = {
        own: declared.get(
            spellings.declared(own) or "", _STATUSES.get(names.key(names.fold(own))) if names.key(own) else ""
        )
        for own in statuses.unique()
    }
    reasons = statuses.map(known).astype("str")
    has_answer = ~np.logical_and.reduce([is_blank(table[own]) for own in layout.choices.values()])
    unknown = reasons.isna() & is_open.to_numpy() & has_answer
    if len(known) > 1:
        asked = statuses[unknown.to_numpy()].unique()[:10]
        refuse_first(
            unknown,
            statuses,
            "and it is not known whether such a row is a rater's finished answer.",
            f"Say --choice STATUS=keep or --choice STATUS=skip for each of: {listed(asked)}.",
            code="unknown_status",
            readings=[{"choices": dict.fromkeys(asked, meaning)} for meaning in declared],
        )
    for (_, role), column in layout.roles.items():
        if role == "review":  # a reviewer who gives an answer overturns the rater's, which stays the judgment
            reasons = reasons.mask((reasons == "rejected").to_numpy() & ~is_blank(table[column]), "")
    return reasons.fillna("")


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
        numbers = texts.where(
            texts.str.fullmatch(r"[-+]?[0-9]{0,15}\.?[0-9]{1,20}([eE][-+]?[0-9]{1,2})?"), ""
        )
        scores[name] = as_number(numbers).to_numpy()
    return scores


def _numbers(name: str, cells: pd.Series, layout: Layout, settings: Settings) -> pd.Series | None:
    try:
        if name == "duration":
            seconds = as_seconds(cells, layout.seconds, layout.decimal_comma)
            return seconds.where(seconds >= 0)
        if name in names.MEASURES:
            return as_measure(cells, layout.decimal_comma)
        return (as_count if name == "order" else as_number)(cells, layout.decimal_comma)
    except BadCell as error:
        name = name if name in layout.columns else name.removesuffix("_a")
        if name in settings.columns or as_text(cells).str.fullmatch(r"[-+−\d.,: ]*\d ?[a-z]{0,3}").any():
            without = each_as(name, [""])
            raise BadCell(
                error.row, str(error), "Correct it.", code="not_a_number", readings=without
            ) from None
        layout.ignore(name, "holds no numbers")
        return None
