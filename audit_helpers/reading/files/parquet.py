"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from audit_helpers.errors import InputError
from audit_helpers.reading import limits
from audit_helpers.reading.files.header import unique_names


def batches(path: Path) -> Iterator[pd.DataFrame]:
    room = limits.repeated_characters(path.stat().st_size)
    metadata = pq.read_metadata(path)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
    if metadata.num_rows > limits.JUDGMENTS or max(sum(g.total_byte_size for g in groups), 8 * values) > room:
        raise _too_large()
    # Texts stay in their dictionaries until their full size is known.
    texts = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
    nested = any("." in leaf for leaf in texts)
    first = 1
    with pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False, buffer_size=limits.MB) as file:
        names = unique_names(file.schema_arrow.names)
        # Arrow cannot read nested dictionaries across row groups.
        for group in range(len(groups)):
            for batch in file.iter_batches(limits.BATCH_ROWS, row_groups=[group], use_threads=not nested):
                size = sum(map(_text_bytes, batch.columns))
                room -= size
                if room < 0:
                    raise _too_large()
                step = max(1, len(batch) // (1 + size // limits.BATCH_CHARACTERS))
                for at in range(0, len(batch), step):
                    yield _frame(batch.slice(at, step), names, first + at)
                first += len(batch)


def _too_large() -> InputError:
    cause = "it expands past the limit for a Parquet file of its size."
    return InputError(cause, "If it is a real log, save it as CSV.", code="over_limit")


def _frame(batch: pa.RecordBatch, names: list[str], first: int) -> pd.DataFrame:
    frame = pd.DataFrame(dict(zip(names, map(_series, batch.columns), strict=True)))
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))


def _text_bytes(array: pa.Array) -> int:
    if pa.types.is_dictionary(array.type):
        return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
    if pa.types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    if pa.types.is_list(array.type) or pa.types.is_large_list(array.type):
        return _text_bytes(array.flatten())
    return 0


def _series(array: pa.Array) -> pd.Series:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type) or (pa.types.is_integer(array.type) and array.null_count):
        return pd.Series(array.to_pylist(), dtype=object)  # as floats, long ids would lose digits
    return array.to_pandas()
