"""Any input gives a log or an InputError, and a huge one is refused before it fills memory."""

import csv
import gzip
import json
import tracemalloc
import zipfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit_helpers import InputError
from audit_helpers.reading import limits
from audit_helpers.storage.results import write_csv

EXAMPLES = Path(__file__).resolve().parents[2] / "data" / "examples"
STATES = ["state-by-rater.csv", "survey-template.csv"]
FILES = sorted(path.name for path in EXAMPLES.iterdir() if path.suffix != ".md")
ODD = st.sampled_from(
    ["", "a", "tie", "1,5", "1e999", "\0", "\ud83d", "٣", "[{}]", "9999-99-99 99:99", "0:00", "9" * 30]
)
VALUES = st.recursive(
    ODD | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["id", "value", "role", "text"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def records(name):
    text = (EXAMPLES / name).read_text("utf-8")
    if name.endswith("sv"):
        return list(
            csv.DictReader(text.splitlines(keepends=True), delimiter="\t" if "toloka" in name else ",")
        )
    return json.loads(text) if name.endswith("json") else list(map(json.loads, text.splitlines()))


def read_or_refuse(read, name, path):
    with suppress(InputError):
        if name in STATES:
            log = pd.DataFrame(records("plain.csv"))
            reading = read(
                pd.concat([log, log.assign(rater=log["rater"] + "x")]).assign(team="blue"), state=path
            )
        else:
            reading = read(path)
        assert set(reading.judgments["choice"]) <= {"a", "b", "tie"}
        assert (reading.judgments["rater"] != "").all()
        assert reading.primary in set(reading.judgments["dimension"])


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=5)
@given(data=st.data())
def test_changed_values_never_crash(name, data, read, tmp_path_factory):
    content = records(name)
    for _ in range(data.draw(st.integers(1, 3))):
        found = list(places(content))
        node, key = found[data.draw(st.integers(0, len(found) - 1))]
        node[key] = data.draw(VALUES)
    path = tmp_path_factory.getbasetemp() / "changed.json"
    path.write_text(json.dumps(content))
    read_or_refuse(read, name, path)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    book = tmp_path_factory.mktemp("book") / "log.xlsx"
    log = pd.DataFrame(records("plain.csv"))
    log.to_excel(book)
    packed = {
        "xlsx": book.read_bytes(),
        "parquet": log.to_parquet(),
        "gz": gzip.compress(log.to_csv().encode(), mtime=0),
    }
    return packed | {name: (EXAMPLES / name).read_bytes() for name in FILES}


@settings(max_examples=60)
@given(data=st.data())
def test_damaged_bytes_never_crash(data, samples, read, tmp_path_factory):
    name = data.draw(st.sampled_from(list(samples)))
    start = data.draw(st.integers(0, len(samples[name])))
    cut = data.draw(st.sampled_from([0, 1, 20, 10**6]))
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(samples[name][:start] + data.draw(st.binary(max_size=4)) + samples[name][start + cut :])
    read_or_refuse(read, name, path)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(b"rater,choice\n") + gzip.compress(b"r,a\n" * 250_000) * 1000)


def workbook_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book,
        book.open("xl/sharedStrings.xml", "w") as part,
    ):
        for _ in range(11):
            part.write(b" " * limits.MB)


def parquet_bomb(path):
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 5000), pa.array(["x" * limits.MB]))
    pq.write_table(pa.table({"rater": texts, "choice": ["a"] * 5000}), path)


@pytest.mark.parametrize(
    "write",
    [
        gzip_bomb,
        workbook_bomb,
        parquet_bomb,
        lambda path: path.write_text("[" * 100_000),
        lambda path: path.write_text('{"rater": ' + "[" * 101 + "]" * 101 + "}"),
        lambda path: path.write_text("rater,choice\nr," + "x" * (limits.FIELD_CHARACTERS + 1)),
        lambda path: path.write_text("rater,choice" + ",x" * limits.COLUMNS + "\nr,a\n"),
    ],
)
def test_past_a_limit_the_refusal_takes_little_memory(write, read, tmp_path):
    write(tmp_path / "log")
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read(tmp_path / "log")
        assert tracemalloc.get_traced_memory()[1] < 150 * limits.MB
    finally:
        tracemalloc.stop()


def test_written_text_cannot_become_a_formula(tmp_path):
    texts = ["=1+1", " +1", "-x", "@a", "\tx", "x;=1", "x\r=1", "plain - text"]
    frame = pd.DataFrame({"=name": texts, "number": -1.5, "kind": pd.Categorical(["=k"] * 8)})
    write_csv(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "number", "kind"]
    assert [row[0] for row in rows] == [
        "'=1+1",
        "' +1",
        "'-x",
        "'@a",
        "'\tx",
        "x;=1",
        "x\r=1",
        "plain - text",
    ]
    assert rows[0][1:] == ["-1.5", "'=k"]
    assert list(frame["=name"]) == texts
