"""Work out what each row's answer means, given what the row showed."""

import numpy as np
import pandas as pd

from audit_helpers.reading import names, roles
from audit_helpers.reading.cells import MISSING, BadCell, as_number, as_text, is_missing, sample
from audit_helpers.reading.choices import STRENGTHS, Spellings, strength_of, unknown_choice
from audit_helpers.reading.layout import Layout, flag
from audit_helpers.reading.rating_scales import rating_of
from audit_helpers.reading.result import OVERALL
from audit_helpers.settings import Settings

_REASONS = {"blank": "no answer", "skip": "skipped"}
_WORSE = set(names.words("worse worst loser losing down dislike disliked downvote"))


def read_choices(cells: pd.Series, shown: pd.DataFrame, spellings: Spellings, layout: Layout) -> pd.DataFrame:
    """`choice`, its signed `_strength`, and the `reason` why a cell is no choice."""
    codes, meanings = _meanings(as_text(cells), shown, spellings, layout).factorize()
    columns = {
        "choice": pd.array([meaning.rstrip("123") for meaning in meanings], dtype="str").take(codes),
        "_strength": np.array([STRENGTHS.get(meaning, np.nan) for meaning in meanings], dtype=float)[codes],
        "reason": pd.array([_REASONS.get(meaning) for meaning in meanings], dtype="str").take(codes),
    }
    return pd.DataFrame(columns, index=cells.index)


def find_strength(table: pd.DataFrame, layout: Layout) -> None:
    """Some forms ask which response is better, and then by how much."""
    if len(layout.choices) > 1:
        return
    for column in names.named(layout.free(table), ("strength", "preference_strength", "how_much_better")):
        answers = set(map(str.lower, sample(table[column]))) - {"0", "tie", "none", *MISSING}
        if len(answers) > 1 and all(map(strength_of, answers)):
            layout.strength = column
            layout.other_guesses.append(f'Read "{column}" as how much better the choice is.')
            return


def warn_of_a_reversed_question(layout: Layout, settings: Settings) -> None:
    for column in layout.choices.values():
        if _WORSE.isdisjoint(names.words(column)):
            continue
        if layout.kind == "pairs" and not settings.choices:
            layout.warnings.append(
                f'"{column}" may name the worse response, but was read as naming the better. '
                "If so, turn each answer round, as in --choice a=b --choice b=a."
            )
        elif layout.kind == "ratings" and len(layout.choices) == 1 and "rating" not in layout.given:
            layout.warnings.append(
                f'"{column}" may be high for a bad response, so a rise in it would be a fall in quality. '
                f"To read it so all the same, add {flag('rating', column)}."
            )


def with_strength(answers: pd.DataFrame, cells: pd.Series) -> pd.DataFrame:
    texts = as_text(cells)
    given = texts.map({text: strength_of(text) for text in texts.unique()}).astype(float).to_numpy()
    signed = np.sign(answers["_strength"]) * given
    return answers.assign(_strength=np.where(np.isnan(given), answers["_strength"], signed))


def _meanings(answers: pd.Series, shown: pd.DataFrame, spellings: Spellings, layout: Layout) -> pd.Series:
    """Some logs name the winning model, or repeat the winning text."""
    meaning = spellings.meanings(answers)
    column = str(answers.name)
    if column not in layout.winners and meaning.ne("blank").any():
        layout.winners[column] = _kind_of_winner(answers, meaning, shown, spellings, layout)
    for kind in ("model", "response"):
        by_name = layout.winners.get(column) == kind
        if f"{kind}_a" in shown and (by_name or meaning.isna().any()):
            named = _named_side(answers, shown, kind)
            meaning = named.fillna(meaning) if by_name else meaning.fillna(named)
    if meaning.isna().any():
        maybe_rating = not {"response_a", "model_a"} & set(shown.columns) and "choice" not in layout.given
        raise unknown_choice(answers, meaning.isna(), maybe_rating)
    return meaning


def _named_side(answers: pd.Series, shown: pd.DataFrame, kind: str) -> pd.Series:
    lower = answers.str.lower().array
    a, b = (np.asarray(lower == shown[f"{kind}_{side}"].str.lower().array, dtype=bool) for side in "ab")
    is_name = ~answers.str.fullmatch(r"[-\d.]*").to_numpy(dtype=bool)
    named = np.select([is_name & a & ~b, is_name & b & ~a], ["a2", "b2"], "")
    return pd.Series(named, index=answers.index, dtype="str").replace("", None)


def _kind_of_winner(
    answers: pd.Series, meaning: pd.Series, shown: pd.DataFrame, spellings: Spellings, layout: Layout
) -> str | None:
    """Whether every answer names one of its row's models or texts. Then "Model A" is a name, and not a side."""
    votes = (~meaning.isin(["tie", "skip", "blank"])).to_numpy()
    for kind in ("model", "response"):
        if f"{kind}_a" not in shown or not votes.any():
            continue
        a, b = shown[f"{kind}_a"][votes], shown[f"{kind}_b"][votes]
        named = _named_side(answers[votes], shown[[f"{kind}_a", f"{kind}_b"]][votes], kind)
        if (named.isna() & (a != b).to_numpy()).any() or any(
            map(spellings.declared, answers[votes].unique())
        ):
            continue
        if meaning.isna().any():
            return kind
        as_written = (answers[votes].array == a.array) | (answers[votes].array == b.array)
        if kind == "model" and as_written.all() and (named.dropna() != meaning[votes][named.notna()]).any():
            layout.warnings.append(
                f'The answers in "{answers.name}" could be sides or the names of the winning models, and were '
                "read as names. If they are sides, say which is which with --choice."
            )
            return kind
    return None


def add_gold(shown: pd.DataFrame, answers: pd.Series, spellings: Spellings, layout: Layout) -> None:
    flags = answers.str.lower().isin(["true", "false", "yes", "no"]) | is_missing(answers)
    if flags.all():  # a column that marks the gold questions, rather than answering them
        if "attention_check" not in shown:
            shown["attention_check"] = as_number(answers)
        return
    try:
        meaning = _meanings(answers, shown, spellings, layout)
    except BadCell as error:
        if "gold" not in layout.guessed:
            raise BadCell(error.row, f"{error} To leave the column out, add {flag('gold', '')}.") from None
        layout.ignore("gold", "does not hold choices")
        return
    shown["gold"] = meaning.str.rstrip("123").where(meaning.isin(STRENGTHS))


def dimension_of_gold(layout: Layout) -> str:
    """One right answer cannot hold for every dimension."""
    own_name = [
        name for name in layout.choices if names.key(name) == names.stem(layout.columns.get("gold", ""))
    ]
    overall = [name for name in layout.choices if OVERALL in names.words(name)]
    mapped = [name for name, own in layout.choices.items() if own == layout.columns.get("choice")]
    return next(iter([*own_name, *overall, *mapped, *layout.choices]))


def find_roles(table: pd.DataFrame, layout: Layout, settings: Settings) -> None:
    """A column called review may as well hold a reviewer's name, or their remarks."""
    spellings = Spellings(settings.choices, layout.response_columns())
    read = spellings.meaning if layout.kind == "pairs" else lambda text: rating_of(text, spellings)
    for column in layout.free(table):
        role, rest = roles.role_of(column) or ("", [])
        if role in ("prelabel", "review") and not rest and layout.is_open(role):
            texts = pd.Series(sample(table[column]), dtype="str")
            if all(read(text) is not None for text in texts[~roles.is_approval(texts)]):
                layout.guess(role, column)
    if layout.is_open("machine"):
        layout.kind_of_rater = roles.kind_of_rater(table, layout.free(table))
