"""The log as an analyst meets it: its table, its parts, and its memory."""

import numpy as np
import pandas as pd
import pytest

import audit_helpers as ah


@pytest.fixture(scope="module")
def source():
    table = ah.simulate("shift", seed=2, raters=10, judgments=900, shuffled_sides=True).judgments
    rng = np.random.default_rng(0)
    own = {"category": rng.choice(["advice", "code"], len(table)), "effort": rng.random(len(table)) * 50}
    return table.assign(**own, reviewer="someone").sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.fixture(scope="module")
def log(source):
    return ah.load(source)


def test_the_table_joins_back_on_the_file_with_sides_as_they_were_seen(source, tmp_path):
    source.to_csv(tmp_path / "batch.csv", index=False)
    log = ah.load(tmp_path / "batch.csv")
    table = log.table(texts=True)
    original = source.loc[table["row"]].reset_index(drop=True)
    assert set(table["file"]) == {"batch.csv"}
    for name in ("choice", "category", "response_a", "response_b"):
        assert table[name].tolist() == original[name].tolist()
    for side in "ab":
        scores = ah.score_authenticity(original[f"response_{side}"], original["prompt"])["score"]
        assert table[f"authenticity_{side}"].tolist() == pytest.approx(scores.tolist())
    assert table["rater"].dtype.kind == "i"
    assert not {"prompt", "response_a"} & set(log.table())
    assert "someone" not in repr(log) + str(ah.audit(log, "P2").to_dict())

    source.head(50).to_csv(tmp_path / "batch.csv", index=False)
    with pytest.raises(ah.InputError, match="changed"):
        log.table(texts=True)


def test_where_keeps_states_and_follows_a_sorted_tables_index(log):
    table = log.table()
    advice = log.where(table.sort_values("effort")["category"] == "advice").table()
    columns = ["row", "minutes", "position", "hour"]
    expected = table.loc[table["category"] == "advice", columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(advice[columns], expected)


def test_where_keeps_the_other_dimensions_of_the_same_judgments(source):
    log = ah.load(source.rename(columns={"choice": "overall"}).assign(helpfulness=source["choice"]))
    early = log.where(log.table()["position"] < 10)
    assert early.dimensions["helpfulness"] == early.dimensions["overall"] < log.dimensions["overall"]


def test_an_own_column_is_a_measure_a_state_or_a_group(log):
    rising = log.assign(rising=twice_the_minutes(log), clock=log.table()["minutes"])
    along = ah.estimate_shift(rising, "rising", holding=["raters"]).effects["rising"]
    assert along.estimate == pytest.approx(2 * (along.late - along.fresh), rel=0.02)
    by_own, by_ours = (
        ah.estimate_shift(rising, "ties", state, holding=["raters"]).table()["estimate"]
        for state in ("clock", "minutes")
    )
    assert by_own.tolist() == pytest.approx(by_ours.tolist())
    assert ah.estimate_shift(log, "length", by="category").table()["group"].tolist() == ["advice", "code"]


def twice_the_minutes(log):
    minutes = log.table()["minutes"]
    return 2 * minutes + np.random.default_rng(0).normal(size=len(minutes))


def test_editing_the_table_changes_nothing(log):
    before, table = ah.estimate_shift(log, "length").table(), log.table()
    table.loc[:, "minutes"] = 0.0
    assert log.table()["minutes"].max() > 0
    pd.testing.assert_frame_equal(ah.estimate_shift(log, "length").table(), before)


@pytest.mark.parametrize(
    "frame", ["answers", "responses", "every_dimension", "judgments", "tested", "pairs", "given"]
)
def test_editing_a_frame_that_a_log_gave_leaves_the_log_as_it_was(log, frame):
    before, rows = getattr(log, frame).copy(), getattr(log, frame)
    rows.iloc[0] = rows.iloc[-1]
    rows["added"] = 1
    pd.testing.assert_frame_equal(getattr(log, frame), before)


def test_the_same_texts_are_one_item_unless_they_only_stand_in():
    rows = [
        {"rater": f"r{rater}", "order": n, "choice": "a", "item": f"{n}-{rater % 2}"}
        | dict(
            zip(("response_a", "response_b")[:: 1 - 2 * (rater % 2)], (f"One {n}.", f"Two {n}."), strict=True)
        )
        for rater in range(3)
        for n in range(8)
    ]
    assert ah.load(pd.DataFrame(rows)).describe()["items"] == 8
    pictures = pd.DataFrame(rows).assign(response_a="Image 1", response_b="Image 2")
    assert ah.load(pictures).describe()["items"] == 16
