import pandas as pd
import pytest

import audit_helpers as ah


@pytest.mark.parametrize(
    "answer", [{"choice": ["a", "b"] * 6}, {"rating": [1, 3, 5] * 4}], ids=["pairs", "ratings"]
)
def test_nothing_is_drawn_of_a_few_raters_or_of_none(answer):
    rater = [0, 0, 1, 1, 1, 2, 2, 2, 2, 3, 4, 5]
    table = pd.DataFrame(
        {"rater": rater, "item": range(12), "order": range(12), "dimension": "overall", **answer}
    )
    log = ah.load(pd.concat([table, table.query("rater < 3").assign(dimension="tone")]))
    for draw in (ah.charts.choices, ah.charts.sessions):
        assert draw(log) is not None
        assert draw(log.along("tone")) is None
        assert draw(ah.load(table.assign(machine=True))) is None
