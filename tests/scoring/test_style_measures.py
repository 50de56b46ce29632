import numpy as np
import pandas as pd
import pytest

from audit_helpers.scoring.shape import measure_styles


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, 0),
        (" \n", 0),
        ("It's a well-known fact .", 4),
        ("## Title\n- one\n- two", 3),
        ('<p class="x">one</p><p>two</p>', 2),
        ("a < b and c > d", 5),
        ("Мне очень жаль", 3),
        ("今天天气很好。", 3),
        ("Python是一种语言", 4),
        ("สวัสดีครับ", 3),
    ],
)
def test_words(text, words):
    row = measure_styles([text]).iloc[0]
    assert (row["words"], row["length"]) == (words, np.log1p(words))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Plain - with 2 * 3 ** 4 and #1.\n-5 degrees\n3.14 is pi", 0),
        ("# Title\n\n- a\n- b\n  * c\n1. d\n2) e", 6),
        ("- a - b - c", 1),
        ("- **one** and **two**\r\n- three", 4),
        ("```\n# comment\n- item\n**kwargs**\n```\n", 1),
        ("| a | b | c |\n|---|:-:|---|\n| 1 | 2 | 3 |", 1),
        ("<h2>T</h2><ul><li>a</li><li><b>b</b></li></ul><br><table></table><pre>x</pre>", 6),
    ],
)
def test_formatting(text, count):
    assert measure_styles(text)["formatting"].iloc[0] == np.log1p(count)


def test_a_series_keeps_its_index_and_repeats():
    table = measure_styles(pd.Series(["a b", "c", "a b"], index=[7, 3, 5]))
    assert table["words"].to_dict() == {7: 2, 3: 1, 5: 2}
    assert measure_styles([]).shape == (0, 3)
