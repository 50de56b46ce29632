"""Check that scoring takes time in proportion to a text's length, whatever the text repeats.

    python benchmarks/pattern_growth.py

A pattern is quadratic when it searches to the end of a text for a closing mark, again after each short match. So
each text repeats an opening mark or a phrase, alone and beside things that match. Exits with 1 if any grows too fast.
"""

import itertools
import sys
import time

import pandas as pd

from audit_helpers.log.definitions import define_style
from audit_helpers.scoring.styles import STYLES
from audit_helpers.scoring.texts import measure_responses
from audit_helpers.settings import Settings

OPENERS = [
    *"„“«‘\"'`([<*_~|#>&-",
    *(
        "```",
        "~~~\n",
        "**",
        '""',
        "<a b=",
        "<pre",
        "<code",
        "<q>",
        "<blockquote",
        "http://",
        "\n\t",
        "\n|-",
        "\n**",
    ),
    *(
        "<think>",
        "</think>",
        "<think a",
        "`<think>`",
        "&lt;think",
        "dear [",
        "not",
        "cant",
        "do you",
        "so really",
    ),
]
MATCHING = ["", " 'a' <b>c</b> **d** `e` not f, "]
CHARACTERS, TIMES = 100_000, 4
# Linear growth gives 4 at most, and quadratic 16.
MOST_GROWTH = 8
SCORED = STYLES | {"own": define_style("own", Settings(styles={"own": ["not f", "so really good"]}))}


def seconds(response: str, prompt: str) -> float:
    started = time.process_time()
    measure_responses(pd.Series([response]), pd.Series([prompt]), SCORED)
    return time.process_time() - started


def growth(unit: str) -> tuple[float, float]:
    """How many times longer the long text takes, and its seconds. {} in the unit counts up."""
    times = []
    for characters in (CHARACTERS, CHARACTERS * TIMES):
        text = "".join(unit.replace("{}", str(count)) for count in range(characters // len(unit)))
        times.append(seconds(f"So sorry to hear that. {text}", text.replace("hard", "herd")))
    return times[1] / times[0], times[1]


def main() -> int:
    units = [f"{opener} {rest}" for opener, rest in itertools.product(OPENERS, MATCHING)]
    units += [*OPENERS, "That sounds hard {}. "]
    table = pd.DataFrame(map(growth, units), index=map(repr, units), columns=["growth", "seconds"])
    print(f"{len(table)} texts. The fastest growth from {CHARACTERS:,} characters to {TIMES} times as many:")
    print(table.nlargest(8, "growth").round(2).to_string())
    return int(table["growth"].max() > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
