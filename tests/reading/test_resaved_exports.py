"""Overlapping exports count once, also after a spreadsheet has saved one of them again."""

import pytest

from audit_helpers import simulate

RESAVES = {
    "no seconds": lambda log: log.assign(time=log["time"].dt.floor("min")),
    "nearest minute": lambda log: log.assign(time=log["time"].dt.round("min")),
    "no zeros": lambda log: log.assign(rater=log["rater"].astype(int)),
    "other spaces": lambda log: log.assign(response_a=log["response_a"].str.replace(" ", "  ")),
    "item ids": lambda log: log.assign(item=log.groupby("prompt").ngroup()),
}


@pytest.fixture(scope="module")
def log():
    log = simulate("clean", seed=0, raters=6, judgments=400).judgments
    return log.assign(rater=log["rater"].str[-3:])


@pytest.mark.parametrize("resave", RESAVES)
@pytest.mark.parametrize("order", [1, -1])
def test_a_resaved_copy_is_set_aside(log, read, save, resave, order):
    tables = log.iloc[:300], RESAVES[resave](log.iloc[100:])
    reading = read([save(table.to_csv(index=False), f"{at}.csv") for at, table in enumerate(tables[::order])])
    assert (len(reading.judgments), reading.judgments["rater"].nunique()) == (400, 6)
    assert reading.set_aside == {"overall": {"duplicate": 200}}


def test_item_ids_tell_a_copy_whose_times_and_scores_were_rounded(log, read, save):
    exact = log.assign(item=log.groupby("prompt").ngroup(), style_a=log.index / 7, style_b=0)
    tables = exact, RESAVES["no seconds"](exact).round({"style_a": 1})
    files = [save(table.to_csv(index=False), f"{at}.csv") for at, table in enumerate(tables)]
    assert read(files).judgments["style_a"].tolist() == pytest.approx(exact["style_a"].tolist())


def test_ids_that_one_file_tells_apart_stay_apart(read, save):
    files = [save("rater,choice\n001,a\n1,b\n", "0.csv"), save("rater,choice\n1,a\n", "1.csv")]
    assert list(read(files).judgments["rater"]) == ["001", "1", "1"]


def test_a_chance_meeting_of_two_projects_is_no_copy(log, read, save):
    other = log.iloc[:3].assign(prompt="Another project")
    files = [save(table.to_csv(index=False), f"{at}.csv") for at, table in enumerate([log, other])]
    assert len(read(files).judgments) == 403
