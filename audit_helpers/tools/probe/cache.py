"""Keep what a model has answered, so that a run that stops can go on where it was."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from audit_helpers.errors import InputError

FORMAT = 3
"""In format 1 a reply was its bare text. Format 2 also says how it ended, and format 3 whether it was refused."""
Question = TypeVar("Question")
Answer = TypeVar("Answer")


def answer_once(
    folder: Path,
    asked_of: Mapping[str, object],
    questions: Sequence[Question],
    answer: Callable[[list[Question]], Sequence[Answer]],
    batch_size: int,
    title: str,
) -> list[Answer]:
    """An answer for each question, calling `answer` only on those that `folder` does not hold yet.

    `asked_of` is everything else that decides an answer. It is stored only as a hash, as the questions are.
    """
    path = folder / f"{_digest(asked_of)}.answers"
    known = _read(path)
    keys = [_digest(question) for question in questions]
    waiting = {key: question for key, question in zip(keys, questions, strict=True) if key not in known}
    # Questions of like length share a batch, so that little of it is padding.
    order = sorted(waiting, key=lambda key: len(str(waiting[key])))
    if order:
        _append(path, {})  # Fail now, and not after the first slow batch.
    total = len(set(keys))
    with tqdm(desc=title, total=total, initial=total - len(order), unit="", disable=not order) as progress:
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            answers = dict(zip(batch, answer([waiting[key] for key in batch]), strict=True))
            _append(path, answers)
            known |= answers
            progress.update(len(batch))
    return [known[key] for key in keys]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _read(path: Path) -> dict[str, Any]:
    known = {}
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        try:
            entry = json.loads(line)
            if entry["format"] <= FORMAT:
                known[entry["key"]] = entry["answer"]
        except (ValueError, KeyError, TypeError):
            continue  # A line that an interrupt cut short is asked again.
    return known


def _append(path: Path, answers: Mapping[str, object]) -> None:
    lines = (json.dumps({"format": FORMAT, "key": key, "answer": value}) for key, value in answers.items())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write("".join(f"\n{line}" for line in lines))
    except OSError as error:
        raise InputError(f"Cannot write in {path.parent}: {error.strerror}. Give another --cache.") from None
