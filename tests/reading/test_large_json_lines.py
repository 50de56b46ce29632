"""Large flat JSON Lines go through Arrow. That must never change what is read."""

import gzip
import json

import pandas as pd
import pytest

from audit_helpers import InputError
from audit_helpers.reading.files import json_records


@pytest.fixture
def both_ways(read, monkeypatch):
    """What each reader makes of a file, and how many records Arrow took."""

    def outcome(path):
        try:
            reading = read(path)
        except InputError as error:
            return str(error)
        return (
            reading.judgments.sort_index(axis=1).to_csv(),
            reading.set_aside,
            reading.sources,
            reading.notes,
        )

    def compare(path):
        general, taken, tables = outcome(path), [], json_records.flat_tables
        monkeypatch.setattr(json_records, "WORTH_ARROW", 0)
        monkeypatch.setattr(json_records, "CHUNK_BYTES", 2_000)
        monkeypatch.setattr(
            json_records,
            "flat_tables",
            lambda file: (taken.append(len(each)) or each for each in tables(file)),
        )
        assert outcome(path) == general
        return general, sum(taken)

    return compare


def lines(late=None, count=60):
    records = [
        {
            "rater": f"00{number % 4}",
            "time": f"2025-03-14 09:{number:02}:00",
            "choice": "ab"[number % 2],
            "item": number,
            "duration": 5 + number,
            "response_a": f"None “{number}”",
            "response_b": "2025-01-01",
        }
        for number in range(count)
    ]
    texts = [json.dumps(record, ensure_ascii=False) for record in records]
    if late is not None:
        texts[45] = late if isinstance(late, str) else json.dumps(records[45] | late)
    return "\n".join(texts) + "\n"


@pytest.mark.parametrize(
    "late", [None, {"duration": 1.5}, {"duration": None}, {"team": "night"}, {"item": 2**62 + 1}]
)
def test_arrow_reads_all_of_a_flat_file(both_ways, save, late):
    assert both_ways(save(lines(late), "log.jsonl"))[1] == 60


@pytest.mark.parametrize(
    "late",
    [
        {"item": "x7"},
        {"item": 2**70 + 1},
        {"response_a": [{"role": "assistant", "content": "Hello"}]},
        {"response_a": "half an emoji \ud83d"},
        "",
        "null",
        '{"rater": "001", "choice": "a", "choice": "b"}',
        '{"rater": "001",\n "choice": "a"}',
        '{"rater": "001", "choice": ',
    ],
)
def test_the_general_reader_takes_over_where_arrow_would_differ(both_ways, save, late):
    assert 0 < both_ways(save(lines(late), "log.jsonl"))[1] <= 45


def test_errors_name_the_record_after_a_handover(both_ways, save):
    assert "record 46" in both_ways(save(lines('{"rater": oops}'), "log.jsonl"))[0]


def test_gzip_and_windows_line_ends(both_ways, save):
    packed = gzip.compress(lines({"item": "x7"}).replace("\n", "\r\n").encode())
    assert both_ways(save(packed, "log.jsonl.gz"))[1] > 0


def test_a_dimension_that_first_shows_late_in_the_file_is_read(both_ways, read, save):
    path = save(lines({"dimension": "safety"}), "log.jsonl")
    both_ways(path)
    assert pd.Series(read(path).judgments["dimension"]).value_counts().to_dict() == {
        "overall": 59,
        "safety": 1,
    }
