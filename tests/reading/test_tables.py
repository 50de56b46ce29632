import gzip
import hashlib

import pandas as pd
import pytest

from audit_helpers import InputError
from audit_helpers.reading import limits, read_log
from audit_helpers.reading.choices import Spellings
from audit_helpers.settings import Settings

SAVED = {
    "semicolons": lambda log: log.assign(duration=log["duration"].str.replace(".", ",") + "00").to_csv(
        sep=";", index=False
    ),
    "tabs": lambda log: log.to_csv(sep="\t", index=False),
    "bom": lambda log: log.to_csv(index=False).encode("utf-8-sig"),
    "utf-16": lambda log: log.to_csv(sep="\t", index=False).encode("utf-16"),
    "utf-16 with no bom": lambda log: log.to_csv(index=False).encode("utf-16-le"),
    "windows": lambda log: log.to_csv(index=False).replace("\n", "\r\n").encode("cp1252"),
    "title": lambda log: "Vendor delivery, March\n\nsep=,\n" + log.to_csv(index=False) + ",,,\n\nTotal,,12\n",
    "units": lambda log: log.to_csv(index=False).replace("\n", "\n,,(s),,,,\n", 1),
    "header twice": lambda log: log[:5].to_csv(index=False) + log[5:].to_csv(index=False),
    "typed": lambda log: log.assign(choice=" " + log["choice"].str.upper()).rename(
        columns=lambda c: f" {c.replace('_', ' ').title()}"
    ),
    "gzip": lambda log: gzip.compress(log.to_csv(index=False).encode()),
    "json lines": lambda log: log.to_json(orient="records", lines=True),
    "json": lambda log: "```json\n" + log.to_json(orient="records", indent=1) + "\n```",
    "parquet": lambda log: log.to_parquet(),
    "milliseconds": lambda log: log.assign(duration_ms=log.pop("duration").astype(float) * 1000),
    "wide digits": lambda log: log.assign(
        duration=log["duration"].str.replace("4", "\N{FULLWIDTH DIGIT FOUR}")
    ),
    "clock durations": lambda log: log.assign(duration="0:00:" + log["duration"]),
    "split accents": lambda log: log.assign(prompt=log["prompt"].str.normalize("NFD")),
}


def judged(reading):
    """What was judged, without where it was found and how its texts were spelled."""
    return reading.judgments.filter(regex="^(?!file$|row$|own:|.*_exact$)")


@pytest.fixture(scope="module")
def expected(read, examples):
    return judged(read(pd.read_csv(examples / "plain.csv", dtype=str, keep_default_na=False)))


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_gives_the_same_judgments(way, read, plain, expected, save):
    reading = read(save(SAVED[way](plain.copy())))
    pd.testing.assert_frame_equal(judged(reading), expected)
    assert (list(reading.judgments["row"]), reading.warnings) == (list(range(12)), ())


def test_ids_and_texts_stay_text(read, plain, save, tmp_path):
    plain.loc[0, "response_a"] = "#N/A"
    plain.to_excel(tmp_path / "log.xlsx", index=False)
    for path in (save(plain), tmp_path / "log.xlsx"):
        rows = read(path).judgments
        assert (rows["rater"][0], rows["response_a"][0], rows["response_a"][3]) == ("007", "#N/A", "None")


def test_other_alphabets_and_unquoted_tabs(read, save):
    cells = ["r", "a", '"Привет", сказал он и ушёл домой', "Добрый день, как ваши дела"]
    text = "rater\tchoice\tresponse_a\tresponse_b\n" + "\t".join(cells) + "\n"
    for options in ({}, {"encoding": "cp1251"}):
        assert (
            read(save(text.encode("cp1251")), **options).judgments["response_a"][0].startswith('"Привет", ')
        )


@pytest.mark.parametrize(
    ("early", "late", "encoding"),
    [
        ("It’s fine", "So it is", "cp1252"),
        ("She said “no” — twice", "A café", "cp1252"),
        ("\x1b[31mRed\x1b[0m", "∑ x² ≤ ∞", "utf-16-le"),
    ],
)
def test_a_few_odd_characters_do_not_change_the_alphabet(early, late, encoding, read, save):
    texts = [early, *["Some ordinary words in English"] * 4_000, late]
    log = pd.DataFrame({"rater": range(len(texts)), "choice": "a", "response_a": texts, "response_b": "No"})
    assert list(read(save(log.to_csv(index=False).encode(encoding))).judgments["response_a"]) == texts


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32"])
@pytest.mark.parametrize("other", ["No", "Yes"])  # The emoji then lie at either alignment.
def test_emoji_in_a_long_wide_file(encoding, other, read, save):
    """One byte of this emoji is that of a line end."""
    log = pd.DataFrame({"rater": range(20), "choice": "a", "response_a": "😊" * 5_000, "response_b": other})
    reading = read(save(log.to_csv(index=False).encode(encoding)))
    assert set(reading.judgments["response_a"]) == {"😊" * 5_000}


def test_a_workbook_with_two_logs_asks_which(read, plain, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        plain.to_excel(book, sheet_name="March", startrow=2, index=False)
        plain[:5].to_excel(book, sheet_name="April", index=False)
    with pytest.raises(InputError, match=r"March, April.*--sheet April"):
        read(tmp_path / "log.xlsx")
    assert len(read(tmp_path / "log.xlsx", sheet="april").judgments) == 5


def test_a_folder_of_overlapping_files(read, plain, expected, save, tmp_path):
    first = save(plain[:8], "in/1.csv")
    save(plain[6:].rename(columns={"rater": "annotator"}).to_json(orient="records"), "in/2.json")
    save("Not a log.", "in/README.md")
    reading = read(tmp_path / "in")
    pd.testing.assert_frame_equal(judged(reading), expected)
    assert reading.set_aside == {"overall": {"duplicate": 2}}
    assert reading.sources[0].sha256 == hashlib.sha256(first.read_bytes()).hexdigest()
    assert [(source.name, source.rows) for source in reading.sources] == [("file 1", 8), ("file 2", 6)]
    assert reading.judgments[["file", "row"]].iloc[7:9].to_numpy().tolist() == [["1.csv", 7], ["2.json", 2]]
    assert "rater" not in reading.columns


def test_several_files_are_numbered_in_the_reading(read, plain, save):
    reading = read([save(plain[:4].to_csv().encode("cp1252"), "march_007.csv"), save(plain[4:], "rest.csv")])
    assert [source.name for source in reading.sources] == ["file 1", "file 2"]
    assert reading.guesses[0].startswith("file 1 is not UTF-8")


def test_repeats_stay_but_exact_duplicates_do_not(read, plain):
    second_look = plain[:1].assign(time="2025-03-15T09:00:00+00:00")
    reading = read(pd.concat([plain, plain[:1], second_look]))
    assert (len(reading.judgments), reading.set_aside["overall"]) == (13, {"duplicate": 1})
    assert len(read(plain[["rater", "choice"]]).judgments) == 12


def test_rows_that_are_not_judgments_are_counted(read, plain):
    plain["status"] = ["Rejected", "draft"] + ["done"] * 10
    plain.loc[2:3, "choice"] = ["", "skip"]
    plain.loc[4, "rater"] = " "
    reading = read(plain)
    assert reading.set_aside["overall"] == dict.fromkeys(
        ["draft", "no answer", "no rater", "rejected", "skipped"], 1
    )
    assert len(reading.judgments) == 7


def test_a_dataframe_is_not_changed_and_its_hash_follows_its_content(read, plain):
    before = plain.copy()
    sha256 = read(plain).sources[0].sha256
    pd.testing.assert_frame_equal(plain, before)
    assert read(before).sources[0].sha256 == sha256 != read(plain.assign(response_b="x")).sources[0].sha256


def test_batches_are_measured_and_joined(plain, save, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_ROWS", 5)
    sizes = []

    def measure(batch):
        sizes.append(len(batch))
        return batch.drop(columns=["prompt", "response_a", "response_b"]).assign(
            size=batch["response_a"].str.len()
        )

    reading = read_log(save(pd.concat([plain, plain[:1]])), Settings(), measure)
    assert sizes == [5, 5, 3]
    assert list(reading.judgments["size"]) == list(plain["response_a"].str.len())
    assert "prompt" not in reading.judgments


def test_a_log_past_5000_rows_is_read_whole(read, save):
    log = pd.DataFrame({"rater": "r", "order": range(21_000), "choice": "a"})
    assert read(save(log)).judgments["order"].tolist() == list(range(21_000))


@pytest.mark.parametrize(
    ("answer", "meaning"),
    [
        *[("Left", "a2"), ("model_b", "b2"), ("Response 1", "a2"), ("answer2", "b2"), ("A > B", "a2")],
        *[("A is slightly better than B", "a1"), ("B-is-clearly-better", "b3"), ("tie (bothbad)", "tie")],
        *[("1", None), ("A is worse", None), ("not A", None), ("A and B", None), ("A/B", None), ("A-", None)],
    ],
)
def test_built_in_spellings(answer, meaning):
    assert Spellings({}).meaning(answer) == meaning


def test_responses_numbered_from_zero(read):
    log = pd.DataFrame(
        {"rater": "r", "response_0": "x", "response_1": "y", "choice": ["Response 1", "response_0"]}
    )
    assert list(read(log).judgments["choice"]) == ["b", "a"]


def test_numbers_are_never_guessed(read, plain):
    plain["choice"] = [1.0, 2.0, 3.0, 4.0] * 3
    flags = "--choice 1=a --choice 2=slightly-a --choice 3=slightly-b --choice 4=b"
    with pytest.raises(InputError, match=flags):
        read(plain)
    assert list(read(plain, choices=flags.split()[1::2]).judgments["grade"][:4]) == [1, 0.5, -0.5, -1]


def test_the_most_specific_pattern_wins_and_a_draw_is_refused():
    assert Spellings({"*": "skip", "text 1*": "a"}).meaning("Text 1 beats Text 2") == "a2"
    with pytest.raises(InputError, match="different meanings"):
        Spellings({"*text 1*": "a", "*text 2*": "b"}).meaning("Text 1 beats Text 2")


def test_a_winner_given_by_its_model(read):
    log = pd.DataFrame({"judge": "r", "model_a": ["x", "y"], "model_b": ["y", "x"], "winner": "y"})
    assert list(read(log).judgments["choice"]) == ["b", "a"]


def test_dimensions_as_rows_or_columns(read, plain):
    wide = plain.rename(columns={"choice": "helpful"}).assign(Overall="tie", cohort=list("AAAABBBBAAAA"))
    long = wide.melt(list(plain.columns[:-1]), ["helpful", "Overall"], "criterion", "preference")
    pd.testing.assert_frame_equal(judged(read(wide)), judged(read(long)))
    assert read(wide).primary == "overall"
    assert (
        read(wide, columns={"choice": "helpful"}).primary
        == read(long, dimension="Helpful").primary
        == "helpful"
    )
    with pytest.raises(InputError, match="one of: helpful, overall"):
        read(long, dimension="tone")


def test_columns_that_only_look_right_are_not_used(read, plain):
    log = plain.assign(gpt4_pick="a", order=1, session_id=range(12), id=range(12), stress="calm")
    reading = read(log)
    assert list(judged(reading)) == list(judged(read(plain)))
    assert len(reading.notes) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log[:0], "log.csv: the log is empty"),
        (lambda log: log.drop(columns="rater"), "--map rater=COLUMN"),
        (lambda log: log.drop(columns="choice"), "--map choice=COLUMN"),
        (lambda log: log.drop(columns="response_b"), "--map response_b=COLUMN"),
        (lambda log: log.replace({"choice": {"b": "left-ish"}}), 'log.csv, row 3: choice is "left-ish"'),
        (lambda log: log.replace("42.5", "long"), 'row 4: duration is "long"'),
        (lambda log: log.assign(duration="1,234"), "decimals or thousands"),
        (lambda log: log.assign(kss=12), "runs from 1 to 9"),
        (
            lambda log: log.rename(columns={"choice": "winner"}).assign(vote="a"),
            "--map choice=winner or with --map choice=vote",
        ),
        (
            lambda log: log.rename(columns={"rater": "worker"}).assign(judge="j"),
            "--map rater=worker or with --map rater=judge",
        ),
        (lambda log: 'rater,choice,prompt\nr,a,"open\nr,b,next\n', "row 2: a quote is not closed"),
        (lambda log: "rater,choice\nr,a\nr,x,b\n", "row 3: it has 3 fields"),
        (lambda log: log.to_json(orient="records")[:-30], "record 12: it is not valid JSON"),
    ],
)
def test_bad_input_names_the_file_row_and_fix(change, message, read, plain, save):
    with pytest.raises(InputError) as error:
        read(save(change(plain)))
    assert message in str(error.value)


def test_a_missing_file_or_mapped_column(read, examples, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="--map rater=typo names no column"):
        read(examples / "arena.json", columns={"rater": "typo"})


@pytest.mark.parametrize(
    ("folder", "options", "raters", "choices"),
    [
        ("tulu", {}, 16, {"a": 423, "b": 351, "tie": 376}),
        ("rankgen", {"choices": "Text 1*=a,Text 2*=b"}, 8, {"a": 292, "b": 317}),
        ("paraphrase", {}, 123, {"a": 2067, "b": 1869}),
        ("llmfao", {}, 124, {"a": 2911, "b": 2549, "tie": 3471}),
    ],
)
def test_public_logs_give_their_published_counts(folder, options, raters, choices, read, public_data):
    reading = read(public_data / folder, **options)
    rows = reading.judgments
    assert reading.warnings == ()
    assert (rows["rater"].nunique(), rows["choice"].value_counts().to_dict()) == (raters, choices)


def test_crowdrag_has_seven_dimensions(read, public_data):
    reading = read(
        public_data / "crowdrag", choices="N=tie", columns="order=item_index,session=questionnaire"
    )
    assert list(reading.judgments["dimension"].value_counts()) == [6920] * 7
    assert reading.primary == "quality_overall"
