"""Turn one batch of a table into plain rows, setting aside those that are not judgments."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain, product, repeat

import numpy as np
import pandas as pd

from audit_helpers.errors import each_as
from audit_helpers.reading import choices, limits, messages, names, paths
from audit_helpers.reading.cells import (
    MISSING,
    BadCell,
    as_number,
    as_plain_numbers,
    as_seconds,
    as_text,
    hash_texts,
    is_blank,
    listed,
    refuse_first,
    sample,
)
from audit_helpers.reading.chats import USER
from audit_helpers.reading.choices import STRENGTHS
from audit_helpers.reading.columns import APPROVALS, YES, Column, holds, is_a_style
from audit_helpers.reading.duplicates import HASHED_TEXTS, hash_rows, item_keys, with_keys
from audit_helpers.reading.flat import ANSWER, IDENTITY, PART, REASON, UNMOVED
from audit_helpers.reading.layout import Dimension, Layout, asked_columns
from audit_helpers.reading.machines import machine_marks
from audit_helpers.reading.ratings import read_ratings
from audit_helpers.reading.result import EXACT, HASHED, OVERALL, OWN
from audit_helpers.reading.shown import read_swapped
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
        "rejected": "rejected reject spam tainted",
        "draft": "draft in_progress started unfinished incomplete",
        "abandoned": "abandoned returned timed_out timeout",
        "no rater's answer": "auto_accepted auto_submitted auto_filled prefilled survey_preview survey_test",
        "": "submitted completed complete done finished ok okay success valid final labeled labelled annotated "
        "answered rated delivered saved approved accepted auto_approved passed pass verified confirmed agreed "
        "upheld reviewed unreviewed not_reviewed pending pending_review in_review awaiting_review overridden "
        "overturned corrected edited fixed revised sampled not_sampled manual none na null ip_address",
    }.items()
    for status in statuses.split()
}
"""Why a row with each status is set aside. An overturned answer is still the rater's."""
_REASONS = {"blank": "no answer", "skip": "skipped", "apart": "not compared"}
_TURNED = {"a": "b", "b": "a"}
_LONGEST_REACTION = 300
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
    scores = (dimension.scores for dimension in layout.dimensions.values())
    expected = layout.taken.union(layout.item_columns, *scores)
    table = table.assign(**dict.fromkeys(expected - set(table.columns)))
    table = _set_aside_whole_rows(table, layout, tally)
    shown = _shown(table, layout, for_writing)
    work = _about_the_work(table, layout) | _own_columns(table, layout, with_long=for_writing)
    if "swapped" in layout.columns:
        shown["swapped"] = read_swapped(table[layout.columns["swapped"]], shown)
    shared = pd.concat([shown, paths.side_by_side(work, table.index)], axis=1)
    shared = with_keys(shared, table.filter(items=[*layout.unread(table), layout.columns.get("rationale")]))
    if PART in table:  # two items of one record are no duplicates, even if they are alike
        shared["_pair"] += table[PART].to_numpy(dtype="uint64")
    asked, parts = layout.columns.get("dimension"), []
    for name, dimension in layout.dimensions.items():
        answers = _AnswerReader(table, shown, layout).answers(dimension)
        answers["dimension"] = as_text(table[asked]).replace("", OVERALL) if asked else name
        reason = answers.pop("reason")
        reason = reason.mask(reason.isna() & (shared["rater"] == ""), "no rater")
        rows = shared.assign(**dict(answers.items()))
        if (aside := reason.notna()).any():
            counted = aside & (_is_counted(table, layout) | (reason == _REASONS["apart"]))
            tally.counts.update(zip(rows["dimension"][counted], reason[counted], strict=True))
            skipped = rows[reason == "skipped"]
            tally.skips.update(zip(skipped["rater"], skipped["_item"].tolist(), strict=True))
            rows = rows[~aside]
        parts.append(rows)
    rows = pd.concat(parts)
    return _as_seen(rows, layout) if "swapped" in rows else rows


def _is_counted(table: pd.DataFrame, layout: Layout) -> np.ndarray:
    """A ranking that is set aside counts once."""
    if ANSWER not in table or layout.kind == "ratings":
        return np.ones(len(table), dtype=bool)
    return (~table[ANSWER].duplicated() | table[ANSWER].isna()).to_numpy()


@dataclass
class _AnswerReader:
    """Reads one batch's answers, which may name something that was `shown`."""

    table: pd.DataFrame
    shown: pd.DataFrame
    layout: Layout

    def answers(self, dimension: Dimension) -> pd.DataFrame:
        """With the scores, gold, pre-label and review that stand beside them."""
        table, layout = self.table, self.layout
        answers = self._read(table[dimension.answers])
        if layout.strength in table:
            texts = as_text(table[layout.strength])
            told = texts.map({text: choices.strength_of(text) for text in texts.unique()}).astype(float)
            answers["_strength"] = np.sign(answers["_strength"]) * told.fillna(answers["_strength"].abs())
        if layout.kind == "pairs":
            is_tied = answers["_strength"] == 0
            for flag in names.named(layout.unread(table), ("is_tie", "tie", "tied")):
                is_tied |= holds(table[flag], *YES)
            answers.loc[is_tied.to_numpy(), ["choice", "_strength", "reason"]] = ["tie", 0, None]
        for name, column in zip(("score_a", "score_b"), dimension.scores, strict=False):
            texts = as_text(table[column]).str.replace(",", ".")  # a cell such as "not sure" is no score
            if layout.spellings.numbers:
                texts = texts.map({text: layout.spellings.declared(text) or text for text in texts.unique()})
            answers[name] = as_number(texts.where(texts.str.fullmatch(_SCORE), ""))
        for role, column in sorted(dimension.roles.items()):
            is_a_flag = role == "gold" and holds(table[column], "true", "false", "yes", "no", *MISSING).all()
            if is_a_flag and layout.kind == "pairs":  # it marks the gold questions, and answers none
                if "attention_check" not in layout.columns:
                    answers["attention_check"] = as_number(table[column])
                continue
            try:
                answers[role] = self._in_a_role(dimension, role, own=answers.iloc[:, 0])
            except BadCell as error:
                if role not in layout.guessed:
                    raise BadCell(error.row, error.cause, readings=each_as(role, [""])) from None
                layout.ignore(role, "does not hold answers")
                del dimension.roles[role]
        return answers

    def _in_a_role(self, dimension: Dimension, role: str, own: pd.Series) -> pd.Series:
        column, turned = dimension.roles[role], self.layout.names_the_loser
        cells = as_text(self.table[column])
        stands = holds(cells, *APPROVALS) & (role == "review")  # the reviewer let the rater's answer stand
        for other in map(names.Name, self.table.columns):
            if role == "review" and other.is_verdict and other.answer_about != "":
                stands |= holds(self.table[other.name], *APPROVALS) & (cells == "")
        read = self._read(cells.mask(stands, ""))
        theirs = read[own.name].where(read["reason"].isna())
        # Beside answers that name the loser, these may too. Raters agree with them more often than not.
        if turned.get(dimension.answers) and column not in turned and theirs.notna().any():
            turned[column] = False
            if (theirs.map(_TURNED) == own).sum() > (theirs.isin(_TURNED) & (theirs == own)).sum():
                self.layout.turn(column)
                theirs = theirs.replace(_TURNED)
        return theirs.mask(stands, own)

    def _read(self, cells: pd.Series) -> pd.DataFrame:
        """`rating`, or `choice` and its signed `_strength`; and the `reason` why a cell is neither."""
        if self.layout.kind == "ratings":
            return read_ratings(as_text(cells), self.layout.spellings)
        codes, meanings = self._meanings(as_text(cells)).factorize()
        read = [(means.rstrip("123"), STRENGTHS.get(means), _REASONS.get(means)) for means in meanings]
        types = {"choice": "str", "_strength": "float", "reason": "str"}
        found = pd.DataFrame(read, columns=list(types)).astype(types)
        if self.layout.names_the_loser.get(str(cells.name)):
            found = found.assign(choice=found["choice"].replace(_TURNED), _strength=0 - found["_strength"])
        return found.take(codes).set_axis(cells.index)

    def _meanings(self, answers: pd.Series) -> pd.Series:
        """Some logs name the winning model, or repeat the winning text."""
        layout, spellings, column = self.layout, self.layout.spellings, str(answers.name)
        meaning = spellings.meanings(answers)
        kinds = [kind for kind in ("model", "response") if f"{kind}_a" in self.shown]
        is_first = column not in layout.winners and meaning.ne("blank").any()
        for kind in kinds:
            a, b = self.shown[f"{kind}_a"], self.shown[f"{kind}_b"]
            if is_first and not layout.winners.get(column):
                is_named = choices.names_the_winner(answers, a, b, spellings, layout.is_given("best"))
                layout.winners[column] = kind if is_named else None
            if layout.winners.get(column) == kind:
                meaning = choices.named_side(answers, a, b).fillna(meaning)
            elif meaning.isna().any():
                meaning = meaning.fillna(choices.named_side(answers, a, b))
        if meaning.isna().any():
            raise choices.unknown_choice(answers, meaning.isna(), not kinds and not layout.is_given("choice"))
        if "swapped" in self.shown and not layout.is_by_screen:  # "left" is what the rater saw there
            said = [text for text in answers.unique() if names.Name(text).says(*names.SCREEN_WORDS)]
            said = [text for text in said if spellings.meaning(text) and not spellings.declared(text)]
            is_turned = answers.isin(said) & self.shown["swapped"] & meaning.isin(STRENGTHS)
            meaning = meaning.mask(is_turned, meaning.str.translate(str.maketrans(_TURNED)))
        return meaning


def _as_seen(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The rows with a and b exchanged where `swapped` is true."""
    swapped = rows["swapped"]
    turned = {"_strength": rows["_strength"].mask(swapped, -rows["_strength"])}
    for name in rows.columns.intersection(["choice", *names.ROLES]):
        turned[name] = rows[name].mask(swapped, rows[name].replace(_TURNED))
    plain = product((*names.SIDED, "score"), ("", EXACT, HASHED))
    pairs = [(f"{name}_a{end}", f"{name}_b{end}") for name, end in plain]
    own = layout.pairs(name.removeprefix(OWN) for name in rows.columns if name.startswith(OWN))
    styles = [two for two in layout.settings.style_columns() if len(two) == 2]
    pairs += [(OWN + a, OWN + b) for a, b in (*own, *styles)]
    for name_a, name_b in filter(set(rows.columns).issuperset, pairs):
        a, b = rows[name_a], rows[name_b]
        if a.dtype != b.dtype:
            a, b = (as_text(cells) if name_a.startswith(OWN) else cells.astype(object) for cells in (a, b))
        turned[name_a], turned[name_b] = a.mask(swapped, b), b.mask(swapped, a)
    return rows.assign(**turned)


def _set_aside_whole_rows(table: pd.DataFrame, layout: Layout, tally: Tally) -> pd.DataFrame:
    raters = as_text(table[layout.columns["rater"]])
    tally.raters.update(raters.unique().tolist())
    reason = as_text(table[REASON]) if REASON in table else pd.Series("", index=table.index, dtype="str")
    if "status" in layout.columns:
        reason = reason.mask(reason == "", _by_status(table, layout.columns["status"], reason == "", layout))
    for column in layout.unread(table):  # a further status, or a flag such as is_draft
        flagged = re.fullmatch("(?:is|was)(.+)|(skipped|deleted|tainted)", names.stem(column))
        if flagged and (why := _STATUSES.get(flagged[1] or flagged[2])):
            reason = reason.mask((reason == "") & holds(table[column], *YES), why)
        elif names.stem(column) in names.synonyms("status") and "status" in layout.columns:
            reason = reason.mask(reason == "", _by_status(table, column, reason == "", layout))
    if layout.spellings.declared("rejected") == "keep":  # however the tool or the status says so
        reason = reason.mask(reason == "rejected", "")
    aside = reason != ""
    if not aside.any():
        return table
    counted = aside & _is_counted(table, layout)
    asked = layout.columns.get("dimension")
    dimensions = [name or None for name in as_text(table[asked][counted])] if asked else repeat(None)
    tally.counts.update(zip(dimensions, reason[counted], strict=False))
    if IDENTITY in table:
        tally.rejected.update(as_text(table[IDENTITY][reason == "rejected"]))
    if (skipped := reason == "skipped").any():
        items = item_keys(_shown(table[skipped], layout, exact=False))
        tally.skips.update(zip(raters[skipped], items.tolist(), strict=True))
    return table[~aside]


def _by_status(table: pd.DataFrame, column: str, is_open: pd.Series, layout: Layout) -> pd.Series:
    """Why each row's status sets it aside. One that is not known is asked about, unless every row has it."""
    statuses, declared = as_text(table[column]), {"keep": "", "skip": "skipped"}
    known = {}
    for status in statuses.unique():
        usual = _STATUSES.get(names.key(names.fold(status))) if names.key(status) else ""
        known[status] = declared.get(layout.spellings.declared(status) or "", usual)
    reasons = statuses.map(known).astype("str")
    has_answer = ~np.logical_and.reduce([is_blank(table[answers]) for answers in layout.answers])
    unknown = reasons.isna() & is_open & has_answer & (len(set(map(names.fold, known))) > 1)
    asked = statuses[unknown].unique()[:10]
    problem = "and it is not known whether such a row is a rater's finished answer."
    remedy = f"Say --choice STATUS=keep or --choice STATUS=skip for each of: {listed(asked)}."
    readings = [{"choices": dict.fromkeys(asked, meaning)} for meaning in declared]
    refuse_first(unknown, statuses, problem, remedy, code="unknown_status", readings=readings)
    for dimension in layout.dimensions.values():
        # A reviewer who gives an answer overturns the rater's, which stays the judgment.
        if review := dimension.roles.get("review"):
            reasons = reasons.mask((reasons == "rejected") & ~is_blank(table[review]), "")
    return reasons.fillna("")


def _shown(table: pd.DataFrame, layout: Layout, exact: bool) -> pd.DataFrame:
    """What the rater was shown: the texts with their hashes, and the names of the item and its models."""
    own = {name: table[column] for name, column in layout.sided.items()}
    plain: dict[str, pd.Series] = {name: as_text(own[name]) for name in NAMES if name in own}
    if layout.item_columns:
        keys = hash_rows(table[layout.item_columns]).tolist()
        plain["item"] = pd.Series([f"{key:016x}" if key else "" for key in keys], dtype="str")
    context = [(role, table[column]) for column, role in layout.context.items()]
    if "prompt" in own:
        context.append((USER, own["prompt"]))
    responses = [own[name] for name in ("response_a", "response_b") if name in own]
    if context or responses:
        texts = messages.read_texts(context, responses, exact)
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
            cells = plain[name].rename(layout.sided.get(name, name))
            problem = f"which is over the limit of {limits.FIELD_CHARACTERS // limits.MB} MB a field."
            refuse_first(cells.str.len() > limits.FIELD_CHARACTERS, cells, problem)
    # Hashing is much of the cost of a long text, so it is done once.
    hashes = {name + HASHED: hash_texts(plain[name]) for name in HASHED_TEXTS if name in plain}
    return paths.side_by_side(dict(sorted(plain.items())), table.index).assign(**hashes)


def _about_the_work(table: pd.DataFrame, layout: Layout) -> dict[str, pd.Series]:
    own = {name: table[column] for name, column in layout.sided.items()}
    own |= {name: table[name] for name in (IDENTITY, UNMOVED) if name in table}
    texts = ("rater", "time", "started", "rationale", IDENTITY, UNMOVED, *LABELS)
    plain = {name: as_text(own[name]) for name in texts if name in own} | dict(table.filter([ANSWER]))
    for name in {"time", "started"} & set(plain) if layout.date in table else ():
        plain[name] = with_date(plain[name], as_text(table[layout.date]))
    for name in (*SCORES, "duration", "attention_check", *names.MEASURES):
        if name in own and (numbers := _numbers(name, own[name], layout)) is not None:
            plain[name] = numbers
    if (kinds := layout.columns.get("machine", layout.kind_of_rater)) in table:
        plain |= dict(machine_marks(Column(str(kinds), table[kinds], layout.settings)))
        plain["rater"] = plain["rater"].mask(plain["machine"] & (plain["rater"] == ""), as_text(table[kinds]))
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
        layout.guesses.append(f'Read "{column}" as milliseconds.')
        return 0.001
    return names.SECONDS_IN.get(("", *names.words(column))[-1], 1.0)


def _own_columns(table: pd.DataFrame, layout: Layout, with_long: bool) -> dict[str, pd.Series]:
    """A batch's other columns, by their names in the judgments. `layout` learns which are long or unused."""
    free, asked = layout.unread(table), asked_columns(table.columns, layout.settings)
    scores = {column for dimension in layout.dimensions.values() for column in dimension.scores}
    styles = [pair for pair, name in layout.pairs(free).items() if is_a_style(name, layout.settings)]
    used = {*asked, *scores, *chain(*styles), *layout.item_columns, layout.date, layout.strength}
    carried = [name for name in free if name not in scores & {"score_a", "score_b"}]
    for plain, name in layout.sided.items():
        # A column such as site stays under its own name too, though it was read as the team.
        is_renamed = names.key(name) != names.key(plain) or plain in _NOT_CARRIED
        if is_renamed and (name in asked or plain in _GROUPS):
            carried.append(name)
    kept = {}
    for name in carried + [name for name in layout.answers if name in asked]:
        column, called = Column(name, table[name], layout.settings), OWN + asked.get(name, name)
        if name in free and name not in used and not is_a_style(name, layout.settings):
            layout.unused[name] = None
        if column.cells.dtype.kind in "iufbM":
            kept[called] = column.cells
            continue
        texts = sample(column.cells, 50)
        if name not in asked and sum(map(len, texts)) > LONG_TEXT * len(texts):
            layout.long.add(called)
        if name in layout.unused and column.holds_prose:
            layout.prose.add(name)
        if with_long or called not in layout.long:
            kept[called] = as_text(column.cells)
    return kept
