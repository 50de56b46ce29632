"""What real JSON logs hold is read, wherever in the file it comes."""

import gzip
import json

import pandas as pd
import pytest

from audit_helpers import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.files import json_records, text


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(json_records, "_BLOCK", 100)
    monkeypatch.setattr(limits, "BATCH_ROWS", 40)


def lines(late):
    records = [
        {"rater": f"00{at % 4}", "choice": "ab"[at % 2], "item": at, "duration": 5 + at}
        | {"response_a": f"None “{at}”", "response_b": "2025-01-01"}
        for at in range(60)
    ]
    texts = [json.dumps(record, ensure_ascii=False) for record in records]
    texts[45] = late if isinstance(late, str) else json.dumps(records[45] | late)
    return "\n".join(texts) + "\n"


@pytest.mark.parametrize(
    ("late", "column", "value"),
    [
        ({"duration": 1.5}, "duration", "1.5"),
        ({"duration": float("nan")}, "duration", "nan"),
        ({"team": "night"}, "team", "night"),
        ({"dimension": "safety"}, "dimension", "safety"),
        ({"item": 2**70 + 1}, "item", str(2**70 + 1)),
        ({"response_a": [{"role": "assistant", "content": "Hello"}]}, "response_a", "Hello"),
        ({"response_a": "half an emoji \ud83d"}, "response_a", "half an emoji ?"),
        ('// a remark\n{"rater": "001",\n "choice": "a", "response_a": "a\ttab"},', "response_a", "a\ttab"),
    ],
)
def test_an_unusual_record_is_read_as_it_is(late, column, value, read, save):
    rows = read(save(gzip.compress(lines(late).replace("\n", "\r\n").encode()), "log.jsonl.gz")).judgments
    assert (len(rows), str(rows[column][45]), rows["response_b"][59]) == (60, value, "2025-01-01")


@pytest.mark.parametrize("late", ["null", '{"rater": oops}'])
def test_an_error_names_the_record(late, read, save):
    with pytest.raises(InputError, match="record 46"):
        read(save(lines(late), "log.jsonl"))


def test_bytes_of_another_encoding_late_in_a_file_are_asked_about(read, save, monkeypatch):
    monkeypatch.setattr(text, "_BYTES_TO_GUESS_FROM", 40)
    log = save(lines({}).encode("cp1252"), "log.jsonl")
    with pytest.raises(InputError, match="begins as utf-8") as refusal:
        read(log)
    assert read(log, **refusal.value.readings[0]).judgments["response_a"][59] == "None “59”"


def test_firestore_times_are_read(read, save):
    times = [{"_seconds": 1741971909 + 60 * at, "_nanoseconds": 5_000_000} for at in range(2)]
    rows = read(
        save([{"rater": "r", "choice": "a", "createdAt": time} for time in times], "log.json")
    ).judgments
    assert rows["time"][0] == pd.Timestamp("2025-03-14T17:05:09.005Z")


def test_mongo_types_are_read_as_their_values(read, plain, save):
    milliseconds = pd.to_datetime(plain["time"], format="ISO8601").dt.as_unit("ms").astype("int64")
    records = [
        row | {"rater": {"$oid": row["rater"]}, "time": {"$date": {"$numberLong": str(time)}}}
        for row, time in zip(plain.to_dict("records"), milliseconds, strict=True)
    ]
    expected = read(plain).judgments[["rater", "time"]]
    for columns in ({}, {"time": "time.$date"}):
        assert read(save(records, "log.json"), columns=columns).judgments[["rater", "time"]].equals(expected)
