"""Turn one batch of a table into plain rows, setting aside those that are not judgments."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, repeat

import numpy as np
import pandas as pd

from audit_helpers.reading import choices, contents, limits, messages, names, paths
from audit_helpers.reading.cells import (
    MISSING,
    BadCell,
    as_number,
    as_plain_numbers,
    as_seconds,
    as_text,
    hash_texts,
    is_blank,
    refuse_first,
    sample,
)
from audit_helpers.reading.chats import USER
from audit_helpers.reading.choices import STRENGTHS
from audit_helpers.reading.contents import holds_prose, is_a_style
from audit_helpers.reading.duplicates import HASHED_TEXTS, hash_rows, item_keys, with_keys
from audit_helpers.reading.formats.base import ANSWER, IDENTITY, PART, REASON, UNMOVED
from audit_helpers.reading.layout import Layout, asked_columns, each_as, listed
from audit_helpers.reading.messages import read_texts
from audit_helpers.reading.result import HASHED, OVERALL, OWN
from audit_helpers.reading.shown import as_seen
from audit_helpers.reading.text_bytes import as_bytes, to_arrow
from audit_helpers.reading.times import with_date

LABELS = ("session", "team", "shift", "language", "group", "timezone", "simulated")
NAMES = ("item", "model_a", "model_b")
_SCORE = r"[-+]?[0-9]{0,15}\.?[0-9]{1,20}([eE][-+]?[0-9]{1,2})?"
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
_LONGEST_REACTION = 300
_SKIP_FLAGS = ("skipped", "is_skipped", "was_skipped", "was_cancelled", "deleted", "is_deleted")
LONG_TEXT = 100
"""The mean number of characters above which a column is kept only when the texts are."""
_GROUPS = ("team", "shift", "language", "group")
_NOT_CARRIED = ("shift", "timezone", "started")


@dataclass
class Tally:
    """What was set aside. A dimension of None stands for every dimension."""

    counts: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    rejected: set[str] = field(default_factory=set)
    """Identities, since an earlier export may hold the same judgment before it was rejected."""
    skips: set[tuple[str, int]] = field(default_factory=set)
    """The rater and the item's key, for each skip."""
    raters: set[str] = field(default_factory=set)

    def by_dimension(self, dimensions: Iterable[str], spelled: dict[str, str]) -> dict[str, dict[str, int]]:
        """Dimension to reason to count."""
        aside = {name: Counter[str]() for name in dimensions}
        for (name, reason), count in sorted(self.counts.items(), key=lambda entry: entry[0][0] is None):
            for dimension in list(aside) if name is None else [spelled.get(names.fold(name), name)]:
                aside.setdefault(dimension, Counter())[reason] += count
        return {name: dict(sorted(reasons.items())) for name, reasons in aside.items()}

    def update(self, other: "Tally") -> None:
        for name, own in vars(self).items():
            own.update(getattr(other, name))


def plain_rows(table: pd.DataFrame, layout: Layout, tally: Tally, for_writing: bool) -> pd.DataFrame:
    """A row per kept judgment and dimension, with times still as text. The index is the file's row.

    `for_writing` adds the texts as they came, and the user's columns of long texts.
    """
    expected = {*layout.columns.values(), *layout.choices.values(), *layout.roles.values(), *layout.context}
    expected.update(layout.item_columns, *layout.scores.values())
    table = table.assign(**dict.fromkeys(expected - set(table.columns)))
    table = _set_aside_whole_rows(table, layout, tally)
    shown = _shown(table, layout, for_writing)
    work = _about_the_work(table, layout) | _own_columns(table, layout, with_long=for_writing)
    shared = pd.concat([shown, paths.side_by_side(work, table.index)], axis=1)
    others = table[layout.free(table) + [own for name, own in layout.columns.items() if name == "rationale"]]
    shared = with_keys(shared, others)
    if PART in table:  # two items of one record are no duplicates, even if they are alike
        shared["_pair"] += table[PART].to_numpy(dtype="uint64")
    parts = []
    for dimension in layout.choices:
        answers = _answers(table, dimension, shown, layout)
        reason = answers.pop("reason")
        reason = reason.mask(reason.isna() & (shared["rater"] == ""), "no rater")
        rows = shared.assign(**{name: answers[name].array for name in answers})
        if (aside := reason.notna().to_numpy()).any():
            counted = aside & (_is_counted(table, layout) | (reason == _REASONS["apart"]).to_numpy())
            tally.counts.update(zip(rows["dimension"][counted], reason[counted], strict=True))
            skipped = rows[(reason == "skipped").to_numpy()]
            tally.skips.update(zip(skipped["rater"], skipped["_item"].tolist(), strict=True))
        parts.append(rows[~aside] if aside.any() else rows)
    rows = pd.concat(parts)
    return as_seen(rows, layout) if "swapped" in rows else rows


def _is_counted(table: pd.DataFrame, layout: Layout) -> np.ndarray:
    """A ranking that is set aside counts once."""
    if ANSWER not in table or layout.kind == "ratings":
        return np.ones(len(table), dtype=bool)
    return (~table[ANSWER].duplicated() | table[ANSWER].isna()).to_numpy()


def _answers(table: pd.DataFrame, dimension: str, shown: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """One dimension's answers, with the scores, gold, pre-label and review that stand beside them."""
    answers = _read(table[layout.choices[dimension]], shown, layout)
    if layout.strength in table:
        texts = as_text(table[layout.strength])
        strengths = {text: choices.strength_of(text) for text in texts.unique()}
        signed = np.sign(answers["_strength"]) * texts.map(strengths).astype(float).to_numpy()
        answers["_strength"] = signed.where(signed.notna(), answers["_strength"].array)
    for name, column in zip(("score_a", "score_b"), layout.scores.get(dimension, ()), strict=False):
        texts = as_text(table[column]).str.replace(",", ".")  # a cell such as "not sure" is no score
        answers[name] = as_number(texts.where(texts.str.fullmatch(_SCORE), "")).array
    asked = layout.columns.get("dimension")
    answers["dimension"] = as_text(table[asked]).replace("", OVERALL).array if asked else dimension
    answer = answers.columns[0]
    for role in [role for role in contents.ROLES if (dimension, role) in layout.roles]:
        cells = as_text(table[layout.roles[dimension, role]])
        if role == "gold" and cells.str.lower().isin(["true", "false", "yes", "no", *MISSING]).all():
            if "attention_check" not in layout.columns:  # it marks the gold questions, and answers none
                answers["attention_check"] = as_number(cells).array
            continue
        stands = contents.approved(table, str(cells.name)) & (role == "review")
        try:
            read = _read(cells.mask(stands, ""), shown, layout)
            theirs = read[answer].where(read["reason"].isna())
            answers[role] = theirs.mask(stands, answers[answer].array).array
        except BadCell as error:
            if role not in layout.guessed:
                raise BadCell(error.row, error.cause, readings=each_as(role, [""])) from None
            layout.ignore(role, "does not hold answers")
            del layout.roles[dimension, role]
    return answers


def _read(cells: pd.Series, shown: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """`rating`, or `choice` and its signed `_strength`; and the `reason` why a cell is neither."""
    answers, column, spellings = as_text(cells), str(cells.name), layout.spellings
    if layout.kind == "ratings":
        return choices.read_ratings(answers, spellings)
    meaning = spellings.meanings(answers)
    # Some logs name the winning model, or repeat the winning text.
    if column not in layout.winners and meaning.ne("blank").any():
        by_name = layout.is_given("best")
        layout.winners[column] = choices.kind_of_winner(answers, meaning, shown, spellings, by_name)
    for kind in ("model", "response"):
        by_name = layout.winners.get(column) == kind
        if f"{kind}_a" in shown and (by_name or meaning.isna().any()):
            named = choices.named_side(answers, shown, kind)
            meaning = named.fillna(meaning) if by_name else meaning.fillna(named)
    if meaning.isna().any():
        maybe_rating = not {"response_a", "model_a"} & set(shown.columns) and not layout.is_given("choice")
        raise choices.unknown_choice(answers, meaning.isna(), maybe_rating)
    codes, meanings = meaning.factorize()
    if column in layout.reversed:
        meanings = [own.translate(str.maketrans("ab", "ba")) if own in STRENGTHS else own for own in meanings]
    read = [(own.rstrip("123"), STRENGTHS.get(own), _REASONS.get(own)) for own in meanings]
    types = {"choice": "str", "_strength": "float", "reason": "str"}
    return pd.DataFrame(read, columns=list(types)).astype(types).take(codes).set_axis(cells.index)


def _set_aside_whole_rows(table: pd.DataFrame, layout: Layout, tally: Tally) -> pd.DataFrame:
    raters = as_text(table[layout.columns["rater"]])
    tally.raters.update(raters.unique().tolist())
    reason = as_text(table[REASON]) if REASON in table else pd.Series("", index=table.index, dtype="str")
    if "status" in layout.columns:
        reason = reason.mask(reason == "", _by_status(table, reason == "", layout).array)
    for column in layout.free(table, _SKIP_FLAGS):
        reason = reason.mask(as_text(table[column]).str.lower().isin(["true", "1", "yes"]), "skipped")
    if layout.spellings.declared("rejected") == "keep":  # however the tool or the status says so
        reason = reason.mask(reason == "rejected", "")
    aside = (reason != "").to_numpy()
    if not aside.any():
        return table
    counted = aside & _is_counted(table, layout)
    asked = layout.columns.get("dimension")
    dimensions = [name or None for name in as_text(table[asked][counted])] if asked else repeat(None)
    tally.counts.update(zip(dimensions, reason[counted], strict=False))
    if IDENTITY in table:
        tally.rejected.update(as_text(table[IDENTITY][(reason == "rejected").to_numpy()]))
    if (skipped := (reason == "skipped").to_numpy()).any():
        items = item_keys(_shown(table[skipped], layout, exact=False))
        tally.skips.update(zip(raters[skipped], items.tolist(), strict=True))
    return table[~aside]


def _by_status(table: pd.DataFrame, is_open: pd.Series, layout: Layout) -> pd.Series:
    """Why each row's status sets it aside. One that is not known is asked about, unless every row has it."""
    statuses, declared = as_text(table[layout.columns["status"]]), {"keep": "", "skip": "skipped"}
    known = {}
    for own in statuses.unique():
        usual = _STATUSES.get(names.key(names.fold(own))) if names.key(own) else ""
        known[own] = declared.get(layout.spellings.declared(own) or "", usual)
    reasons = statuses.map(known).astype("str")
    has_answer = ~np.logical_and.reduce([is_blank(table[own]) for own in layout.choices.values()])
    unknown = reasons.isna().to_numpy() & is_open.to_numpy() & has_answer & (len(known) > 1)
    asked = statuses[unknown].unique()[:10]
    problem = "and it is not known whether such a row is a rater's finished answer."
    remedy = f"Say --choice STATUS=keep or --choice STATUS=skip for each of: {listed(asked)}."
    readings = [{"choices": dict.fromkeys(asked, meaning)} for meaning in declared]
    refuse_first(unknown, statuses, problem, remedy, code="unknown_status", readings=readings)
    for (_, role), column in layout.roles.items():
        if role == "review":  # a reviewer who gives an answer overturns the rater's, which stays the judgment
            reasons = reasons.mask((reasons == "rejected").to_numpy() & ~is_blank(table[column]), "")
    return reasons.fillna("")


def _shown(table: pd.DataFrame, layout: Layout, exact: bool) -> pd.DataFrame:
    """What the rater was shown: the texts with their hashes, and the names of the item and its models."""
    own = {name: table[column] for name, column in layout.sided().items()}
    plain: dict[str, pd.Series] = {name: as_text(own[name]) for name in NAMES if name in own}
    if layout.item_columns:
        keys = hash_rows(table[layout.item_columns]).tolist()
        plain["item"] = pd.Series([f"{key:016x}" if key else "" for key in keys], dtype="str")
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
        plain["reference"] = messages.responses(own["reference"])
    for name in plain.keys() & set(names.TEXTS):
        # Counting bytes is quick, and no text has more characters than bytes.
        if np.diff(as_bytes(to_arrow(plain[name]))[1], prepend=0).max(initial=0) > limits.FIELD_CHARACTERS:
            cells = plain[name].rename(layout.sided().get(name, name))
            problem = f"which is over the limit of {limits.FIELD_CHARACTERS // limits.MB} MB a field."
            refuse_first(cells.str.len() > limits.FIELD_CHARACTERS, cells, problem)
    # Hashing is much of the cost of a long text, so it is done once.
    hashes = {name + HASHED: hash_texts(plain[name]) for name in HASHED_TEXTS if name in plain}
    return paths.side_by_side(dict(sorted(plain.items())), table.index).assign(**hashes)


def _about_the_work(table: pd.DataFrame, layout: Layout) -> dict[str, pd.Series]:
    own = {name: table[column] for name, column in layout.sided().items()}
    own |= {name: table[name] for name in (IDENTITY, UNMOVED) if name in table}
    texts = ("rater", "time", "started", "rationale", IDENTITY, UNMOVED, *LABELS)
    plain = {name: as_text(own[name]) for name in texts if name in own} | dict(table.filter([ANSWER]))
    for name in {"time", "started"} & set(plain) if layout.date in table else ():
        plain[name] = with_date(plain[name], as_text(table[layout.date]))
    for name in (*SCORES, "duration", "attention_check", *names.MEASURES):
        if name in own and (numbers := _numbers(name, own[name], layout)) is not None:
            plain[name] = numbers
    if (kinds := layout.columns.get("machine", layout.kind_of_rater)) in table:
        plain |= dict(contents.machine_marks(table[kinds]))
        plain["rater"] = plain["rater"].mask(plain["machine"] & (plain["rater"] == ""), as_text(table[kinds]))
    if "swapped" in own:  # true, or the order shown, as in "b" or "BA"
        flags = as_text(own["swapped"]).str.replace(r"[^\w.-]", "", regex=True)
        flags = as_number(flags, words={"a": 0, "ab": 0, "b": 1, "ba": 1}).fillna(0)
        refuse_first(~flags.isin([0, 1]), own["swapped"], "but must be true where b was first, else false.")
        plain["swapped"] = flags == 1
    return dict(sorted(plain.items()))


def _numbers(name: str, cells: pd.Series, layout: Layout) -> pd.Series | None:
    try:
        if name == "duration":
            layout.seconds = layout.seconds or _seconds_in_unit(cells, layout)
            seconds = as_seconds(cells, layout.seconds, layout.decimal_comma)
            return seconds.where(seconds >= 0)
        return as_plain_numbers(name, cells, layout.decimal_comma)
    except BadCell as error:
        name = name if name in layout.columns else name.removesuffix("_a")
        if layout.is_given(name) or as_text(cells).str.fullmatch(r"[-+−\d.,: ]*\d ?[a-z]{0,3}").any():
            cause, without = f"{error} Correct it.", each_as(name, [""])
            raise BadCell(error.row, cause, code="not_a_number", readings=without) from None
        layout.ignore(name, "holds no numbers")
        return None


def _seconds_in_unit(cells: pd.Series, layout: Layout) -> float:
    """Experiments give a response time in seconds or in milliseconds, and nobody takes five minutes to react."""
    column = str(cells.name)
    reactions = ("rt", "reactiontime", *(() if "time" in layout.columns else ["responsetime"]))
    usual = pd.to_numeric(pd.Series(sample(cells)), errors="coerce").median()
    if names.key(column) in reactions and usual > _LONGEST_REACTION:
        layout.other_guesses.append(f'Read "{column}" as milliseconds.')
        return 0.001
    return names.SECONDS_IN.get(("", *names.words(column))[-1], 1.0)


def _own_columns(table: pd.DataFrame, layout: Layout, with_long: bool) -> dict[str, pd.Series]:
    """A batch's other columns, by their names in the judgments. `layout` learns which are long or unused."""
    settings = layout.settings
    asked = asked_columns(table.columns, settings)
    free = layout.free(table)
    # A column such as site stays under its own name too, though it was read as the team.
    read = {name: own for name, own in layout.sided().items() if own in asked or name in _GROUPS}
    renamed = [own for name, own in read.items() if names.key(own) != names.key(name) or name in _NOT_CARRIED]
    answers = [column for column in layout.choices.values() if column in asked]
    scores = set(chain(*layout.scores.values()))
    styles = chain(*(pair for pair, shared in layout.pairs(free).items() if is_a_style(shared, settings)))
    used = {*asked, *scores, *styles, *layout.item_columns, layout.date, layout.strength}
    layout.unused |= {own: None for own in free if own not in used and not is_a_style(own, settings)}
    plain = scores & {"score_a", "score_b"}  # these are in the judgments already, under the same names
    kept = {}
    for column in dict.fromkeys([*(own for own in free if own not in plain), *renamed, *answers]):
        cells, name = table[column], OWN + asked.get(column, column)
        if cells.dtype.kind in "iufbM":
            kept[name] = cells
            continue
        texts = sample(cells, 50)
        if column not in asked and sum(map(len, texts)) > LONG_TEXT * len(texts):
            layout.long.add(name)
        if column in layout.unused and holds_prose(cells):
            layout.prose.add(column)
        if with_long or name not in layout.long:
            kept[name] = as_text(cells)
    return kept
