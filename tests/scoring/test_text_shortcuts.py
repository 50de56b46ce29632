"""Passing over texts that lack a pattern's signs must give what the pattern alone would."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_helpers.reading import text_bytes
from audit_helpers.scoring import shape
from audit_helpers.scoring.authenticity.matching import CLEANING, apply_steps

PIECES = [
    *"ab1mst \t\n\r.,!?:;'\"`~*_-+#|<>()&/é’“”„«»—–…•\u00a0\u2003\u0085Ж٣",
    *("  ", " - ", "--", "```", "~~~", "**", "1. ", "2) ", "\n", "\n  ", '""', "http://x", "|-|-"),
    *("&gt;", "&quot;", "&#39;", "&nbsp;", "â€™", "<b>", "<li>", "<pre>", "<code>", "<q>", "<h1>"),
]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=9).map("".join), min_size=1, max_size=12)
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def arrow(texts):
    return pa.array(["cut off", *texts], pa.large_string())[1:]


@seeded
@given(TEXTS)
def test_cleaning(texts):
    for step in CLEANING:
        assert apply_steps(arrow(texts), [step]) == apply_steps(arrow(texts), [step._replace(signs=())])


@seeded
@given(TEXTS)
def test_words_are_runs_that_hold_a_letter_or_digit(texts):
    runs = [re.sub(shape._TAG, " ", text).split() for text in texts]
    expected = [sum(any(map(str.isalnum, run)) for run in each) for each in runs]
    assert shape.measure_styles(texts)["words"].tolist() == expected


@seeded
@given(TEXTS)
def test_markup(texts):
    lines = pc.binary_replace_slice(
        pc.replace_substring_regex(arrow(texts), shape.CODE_BLOCK, " "), 0, 0, "\n"
    )
    searches = [(arrow(texts), shape.CODE_BLOCK), (lines, shape._LIST_ITEM), (lines, shape._OTHER_MARKUP)]
    expected = sum(pc.count_substring_regex(where, pattern).to_numpy() for where, pattern in searches)
    assert shape.measure_shape(arrow(texts))["formatting"].tolist() == np.log1p(expected).tolist()


def test_a_sign_is_found_across_the_edge_of_a_block(monkeypatch):
    monkeypatch.setattr(text_bytes, "_BLOCK", 3)
    assert text_bytes.rows_holding(arrow(["ab--", "", "a-b", "x--"]), ("--",)).tolist() == [0, 3]
