from pathlib import Path

import pandas as pd
import pytest

from audit_helpers import settings
from audit_helpers.errors import InputError
from audit_helpers.reading import limits, read_log
from audit_helpers.scoring.styles import STYLES
from audit_helpers.settings import Settings

PAIRS = Path(__file__).parent / "cases" / "pairs"


def test_other_columns_keep_their_type_in_any_format(read, plain, save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 5)
    own = {
        "count": range(12),
        "share": [None] * 6 + [0.25] * 6,
        "code": ["7"] * 11 + ["007"],
        "flag": [True, False] * 6,
    }
    log = plain.assign(**own)
    for source in (
        log,
        save(log),
        save(log.to_json(orient="records"), "log.json"),
        save(log.to_csv(sep=";", decimal=",", index=False), "eu.csv"),
    ):
        reading = read(source)
        assert reading.unused_columns == tuple(own)
        pd.testing.assert_frame_equal(
            reading.judgments.filter(like="own:"), log[list(own)].add_prefix("own:")
        )


def test_long_texts_are_kept_only_for_writing_or_on_request(plain):
    log = plain.assign(essay="word " * 50, site="north")
    measured = read_log(log, Settings(), lambda batch: batch)
    assert [name for name in measured.judgments if "own:" in name or "exact" in name] == ["own:site"]
    assert (measured.unused_columns, set(measured.judgments["team"])) == (("essay",), {"north"})
    assert "own:essay" in read_log(log, Settings()).judgments
    assert "own:Essay" in read_log(log, Settings(by=("Essay",)), lambda batch: batch).judgments
    assert read_log(log, Settings()).sources == measured.sources


def test_the_reader_knows_every_built_in_style():
    assert set(STYLES) <= set(settings.STYLES)


def test_file_and_row_lead_back_to_the_input(read, plain, save):
    plain.loc[1, "choice"] = "skip"
    rows = read([save(plain[:6], "march/log.csv"), save(plain[6:], "april/log.csv")]).judgments
    assert rows[["file", "row"]].iloc[[1, 5]].to_numpy().tolist() == [
        ["march/log.csv", 2],
        ["april/log.csv", 0],
    ]


def test_swapped_turns_everything_that_has_a_side(read):
    stored = {"response": ("x", "y"), "model": ("p", "q"), "score": (5, 1), "own:tokens": (7, 9)}
    cells = {
        f"{name.removeprefix('own:')}_{side}": two[at]
        for name, two in stored.items()
        for at, side in enumerate("ab")
    }
    log = pd.DataFrame(
        {"rater": "r", "choice": ["A is slightly better"] * 2 + ["b"], "swapped": ["no", "yes", ""]}
    )
    log = log.assign(**cells, gold="a", warm=1, cold=0)
    rows = read(log, styles={"heat": {"columns": ["warm", "cold"]}}).judgments
    for name, (a, b) in stored.items():
        assert (list(rows[f"{name}_a"]), list(rows[f"{name}_b"])) == ([a, b, a], [b, a, b])
    assert rows[["choice", "grade", "gold", "own:warm", "response_a_exact"]].to_numpy().tolist()[:2] == [
        ["a", 0.5, "a", 1, "x"],
        ["b", -0.5, "b", 0, "y"],
    ]


def test_a_flag_under_another_name_is_used_only_when_mapped(read):
    with pytest.raises(InputError, match="--map swapped=is_switched"):
        read(PAIRS / "swapped-flag.jsonl")
    unmapped = read(PAIRS / "swapped-flag.jsonl", columns={"swapped": ""})
    mapped = read(PAIRS / "swapped-flag.jsonl", columns={"swapped": "is_switched"})
    turned = mapped.judgments["response_a"].str.startswith("Second")
    assert list(turned) == list(unmapped.judgments["own:is_switched"]) and turned.any()
    assert mapped.warnings == unmapped.warnings == ()


@pytest.mark.parametrize("skip", [{"choice": "skip"}, {"status": "skipped"}])
def test_a_pair_that_its_rater_once_skipped_is_marked(skip, read, plain):
    turned = plain[:1].rename(columns={"response_a": "response_b", "response_b": "response_a"})
    rows = read(pd.concat([turned.assign(**skip), plain])).judgments
    assert list(rows.index[rows["skipped_before"]]) == [0]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *[
            (name, "file 1")
            for name in ("Ada_Byron.csv", "byweekAdaByron2.csv", "r7-done.csv", "worker_12.csv")
        ],
        *[(name, name) for name in ("batch_12.csv", "march.csv")],
    ],
)
def test_a_single_file_is_named_unless_its_name_holds_a_rater(name, shown, read, save):
    log = pd.DataFrame(
        {"rater": ["ada.byron@example.org", "r7", "12"], "choice": "a", "status": ["rejected", "", ""]}
    )
    reading = read(save(log, name))
    assert (reading.sources[0].name, reading.file_names) == (shown, (name,))


def test_a_column_named_for_a_rater_is_not_shared(read, plain):
    reading = read(plain.assign(rater=["quilter", "sable", "tansy"] * 4, **{"Quilter arm": ["a", "b"] * 6}))
    assert "unnamed column 1" in reading.guesses[0] and reading.unused_columns == ("unnamed column 1",)
    assert "quilter" not in " ".join([*reading.warnings, *reading.notes, *reading.guesses]).lower()
