"""What the index may say of a failure.

An error can quote a file's name, its header or a cell. A log that could not be read has not said who its raters
are, so any of these may be a rater's id, and none is kept.
"""

import re
from collections.abc import Collection

UNKNOWN = "Its process ended without a result. It may have run out of memory."
_PATH = r"[/\\]|\.\w+$"


def cause_of_bad_input(message: str, file_names: Collection[str]) -> str:
    """The row, and the first sentence about it. `file_names` are those that the message may start with."""
    rest, row = message, ""
    while True:
        head, colon, tail = rest.partition(": ")
        located = re.fullmatch(r"(.*?)(?:, ((?:row|record) [\d,]+))?", head, re.DOTALL)
        if not (colon and located and _is_a_file(located[1], file_names)):
            break
        rest, row = tail, located[2] or row
    rest = re.sub(r'^.*? is "', 'a value is "', rest) if row else rest
    rest = re.sub(r'".*"|\'[^\' ][^\']*\'(?!\w)', "(withheld)", rest, flags=re.DOTALL)
    sentence = re.split(r"\. |: |\n", rest)[0].removesuffix(".")
    if re.search(r"[/\\]", sentence) or any(name in sentence for name in file_names):
        return "Its input was refused."
    return f"Its input was refused{f' at {row}' if row else ''}: {sentence}."


def _is_a_file(text: str, file_names: Collection[str]) -> bool:
    return (
        text.partition(", ")[0] in file_names
        or text in file_names
        or bool(re.search(_PATH, text) and '"' not in text)
    )


def cause_of_failed_cell(message: str) -> str:
    """The notebook, the cell and the kind of error, without its text."""
    where = message.partition(" failed: ")[0]
    if "The kernel died" in message:
        return f"The kernel died in {where}. It may have run out of memory."
    kind = re.search(r"^(\w*(?:Error|Exception))\b", message.partition("\n")[2], re.MULTILINE)
    return f"{where} failed{f' with {kind[1]}' if kind else ''}."
