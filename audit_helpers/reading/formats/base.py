"""What a format provides."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from audit_helpers.reading import limits, names
from audit_helpers.reading.cells import as_text, cell_text
from audit_helpers.reading.flat import Flat
from audit_helpers.settings import Settings

OPTIONS = "ranked options"
"""The column for `as_options`."""
Record = dict[str, object]


@dataclass(frozen=True)
class Format:
    """A tool's export."""

    name: str
    recognises: Callable[[pd.DataFrame], object]
    """Called on a file's first batch."""
    paths: str
    """Each NAME=PATH, as for --map. The other names are guessed."""
    prepare: Callable[[pd.DataFrame, Settings], Flat]
    """Does what no path can, such as telling a draft from an answer."""
    notes: tuple[str, ...] = ()
    naive_is_utc: bool = False
    reimports: bool = False
    """The tool stamps imported annotations with the time of the import."""

    def flatten(self, batch: pd.DataFrame, settings: Settings) -> Flat:
        flat = self.prepare(batch, settings)
        paths = {}
        for name, path in (entry.split("=") for entry in self.paths.split()):
            column = names.find(flat.table, path)
            if column or not path or "." in path:  # otherwise this export lacks it
                paths[name] = column or path
        if OPTIONS in flat.table:
            paths["response"] = f"{OPTIONS}[].response"
        return replace(flat, fixed=paths | dict(flat.fixed), notes=self.notes + flat.notes)


def has(batch: pd.DataFrame, columns: str) -> bool:
    """Whether it has all these columns, whose names spaces divide."""
    return set(names.keys(columns)) <= set(map(names.key, batch))


def with_any(*sets: str) -> Callable[[pd.DataFrame], bool]:
    """Recognises an export by one of these sets of columns."""
    return lambda batch: any(has(batch, columns) for columns in sets)


def has_pair(batch: pd.DataFrame, settings: Settings) -> bool:
    """Whether two columns hold responses, by their names or as the user has mapped them."""
    return bool(names.find(batch, settings.columns.get("response_a", ""))) or names.has_responses(batch)


def mapped_answer(columns: Iterable[str], settings: Settings) -> str | None:
    """The one of these that the user has named as the answer. A ranking beside it is then not read."""
    return names.find(columns, settings.columns.get("choice") or settings.columns.get("rating", ""))


def respell(batch: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The batch with these columns spelled as given, whatever their case and spaces, and empty if absent."""
    own = {names.key(column): column for column in reversed(batch.columns)}
    batch = batch.rename(columns={own.get(names.key(name)): name for name in columns if name not in batch})
    return batch.assign(**{name: None for name in columns if name not in batch})


def identity(work: pd.Series, part: pd.Series) -> pd.Series:
    """The tool's id for a piece of work, with what tells a judgment within it. Empty where either is."""
    work, part = as_text(work), as_text(part)
    return (work + " " + part).where((work != "") & (part != ""), "")


def from_rows(rows: list[tuple[int, Record]]) -> pd.DataFrame:
    """A table of records, each under its row number in the file."""
    records = [record for _, record in rows]
    limits.check_keys(set().union(*records), records)
    return pd.DataFrame(records, index=[at for at, _ in rows], dtype=object)


def as_options(shown: Iterable[Record], *text_keys: str) -> list[Record]:
    """A task's responses under ids that cannot be taken for ranks or letters, as a tool's own might."""
    options = []
    for place, response in enumerate(shown):
        option = {key: cell for key, cell in response.items() if key not in text_keys}
        text = next((response[key] for key in text_keys if cell_text(response.get(key))), None)
        options.append(option | {"id": f"#{place}", "response": text})
    return options


def as_ranking(ids: Iterable[str], ranks: Mapping[str, int]) -> str:
    """Such as "#1 > #0 = #2". `ids` are the tool's own for the options, and a lower rank is better."""
    tiers = defaultdict(list)
    for place, own in enumerate(ids):
        if own in ranks:
            tiers[ranks[own]].append(f"#{place}")
    return " > ".join(" = ".join(tiers[rank]) for rank in sorted(tiers))
