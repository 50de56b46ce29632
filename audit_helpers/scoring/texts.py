"""Score each batch of texts as it is read, on threads or on a cluster, then let the texts go."""

import os
import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from audit_helpers.errors import InputError
from audit_helpers.parallel import RUN_VARIABLE, THREADS, connect
from audit_helpers.reading import Reading, read_log
from audit_helpers.reading.cells import hash_texts
from audit_helpers.reading.files import Excerpt, Sources, open_file
from audit_helpers.reading.gather import Gathered
from audit_helpers.reading.result import HASHED
from audit_helpers.scoring.authenticity import FAMILIES
from audit_helpers.scoring.batches import Scores, as_texts, measure_in_batches
from audit_helpers.scoring.shape import measure_styles
from audit_helpers.scoring.styles import STYLES, Batch, Style
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Place

TEXT_COLUMNS = ("prompt", "response_a", "response_b", "reference")
BUILT_IN_PARTS = (*FAMILIES, "emotional", "covered")
"""These go with the built-in authenticity score, and are left out where another replaces it."""
RESPONSE_MEASURES = (*(name for name, style in STYLES.items() if style.scorer), *BUILT_IN_PARTS, "empty")
_NO_WORDING = r"[\s!-/:-@]+"
SAMPLED_PAIRS = 20_000
SAMPLED_PAIRS_A_PROMPT = 500


def combine_keys(*keys: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(keys))), index=False).to_numpy()


def unordered_key(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return combine_keys(np.minimum(a, b), np.maximum(a, b))


def measure_responses(
    responses: pd.Series, prompts: pd.Series, styles: Mapping[str, Style] = STYLES
) -> pd.DataFrame:
    """A row a response: its score in each style that reads texts, and whether it is empty."""

    def measure(texts: pa.Array, asked: pa.Array) -> Scores:
        batch = Batch.of(texts, asked)
        columns = {name: style.scorer(batch) for name, style in styles.items() if style.scorer}
        if "authenticity" in styles and styles["authenticity"].source == "built_in":
            columns |= {name: batch.measured[name] for name in BUILT_IN_PARTS}
        return columns

    scores = measure_in_batches(measure, responses, prompts).assign(empty=(responses == "").to_numpy())
    # These are whole numbers of small binary fractions, which half the memory holds exactly.
    small = (*BUILT_IN_PARTS, "empty")
    return scores.astype({name: "float32" if name in small else float for name in scores})


class TextMeasurer:
    """Scores each response once, and keeps a sample of pairs with their texts.

    The sample is the pairs with the lowest hashes, so it does not depend on the order of the rows.
    With `workers`, reading goes on while up to `at_once` batches are being scored.
    `on_scored` is told the number of responses each time that some are done.
    """

    def __init__(
        self,
        workers: Executor | None = None,
        at_once: int = 1,
        styles: Mapping[str, Style] = STYLES,
        on_scored: Callable[[int], object] | None = None,
    ) -> None:
        self.styles = styles
        self._workers, self._at_once, self._on_scored = workers, at_once, on_scored
        self._scoring: deque[Future] = deque()
        self._scored: list[pd.DataFrame] = []
        self._seen: set[int] = set()
        self._sample = pd.DataFrame()
        self._candidates: list[pd.DataFrame] = []

    @property
    def sample(self) -> pd.DataFrame:
        self._keep_lowest()
        return self._sample

    def __call__(self, batch: pd.DataFrame) -> pd.DataFrame:
        return self.with_measures(self.take(batch))

    def take(self, batch: pd.DataFrame) -> pd.DataFrame:
        """The batch with keys in place of its texts."""
        blank = pd.Series("", index=batch.index, dtype=str)
        texts, hashes = {}, {}
        for name in TEXT_COLUMNS:
            if name in batch and name + HASHED in batch:
                texts[name], hashes[name] = batch[name], batch[name + HASHED].to_numpy()
            else:
                texts[name] = batch.get(name, blank).fillna("").str.strip()
                hashes[name] = hash_texts(texts[name])
        sides = "ab" if "choice" in batch or "response_b" in batch else "a"
        keyed = batch.drop(columns=[*TEXT_COLUMNS, "rationale"], errors="ignore").assign(
            prompt_key=hashes["prompt"],
            prompt_length=np.log1p(texts["prompt"].str.len()),
            **{f"key_{side}": combine_keys(hashes["prompt"], hashes[f"response_{side}"]) for side in sides},
        )
        if "rationale" in batch:
            keyed["rationale_words"] = measure_styles(batch["rationale"])["words"].astype(float)
            # Case, spacing and punctuation do not make a rationale new.
            wording = as_texts(batch["rationale"]).str.lower().str.replace(_NO_WORDING, "", regex=True)
            keyed["rationale_key"] = hash_texts(wording)
        self._score_new(keyed, texts, sides)
        self._add_to_sample(keyed, texts)
        return keyed

    def with_measures(self, keyed: pd.DataFrame) -> pd.DataFrame:
        """Rows from `take`, with each response's measures."""
        self._wait(leaving=0)
        scored = pd.concat(self._scored)
        scored = scored[~scored.index.duplicated()]
        self._scored = [scored]
        columns: dict[str, np.ndarray] = {}
        for side in "ab" if "key_b" in keyed else "a":
            rows = scored.index.get_indexer(keyed[f"key_{side}"])
            columns |= {f"text_{name}_{side}": scored[name].to_numpy()[rows] for name in scored}
        return pd.concat([keyed, pd.DataFrame(columns, index=keyed.index, copy=False)], axis=1)

    def merge(self, other: "TextMeasurer") -> None:
        for scored in other._scored:
            self._keep(scored)
        self._seen |= other._seen
        self._offer(other.sample)

    def _score_new(self, keyed: pd.DataFrame, texts: dict[str, pd.Series], sides: str) -> None:
        keys = np.concatenate([keyed[f"key_{side}"] for side in sides])
        new = np.array([key not in self._seen for key in keys.tolist()]) & ~pd.Index(keys).duplicated()
        if not new.any():
            return
        self._seen.update(keys[new].tolist())
        new_on = dict(zip(sides, new.reshape(-1, len(keyed)), strict=True))
        responses = pd.concat([texts[f"response_{side}"][new_on[side]] for side in sides]).set_axis(keys[new])
        prompts = pd.concat([texts["prompt"][new_on[side]] for side in sides]).set_axis(keys[new])
        if self._workers is None:
            self._keep(measure_responses(responses, prompts, self.styles))
        else:
            self._scoring.append(self._workers.submit(measure_responses, responses, prompts, self.styles))
            self._wait(leaving=self._at_once)

    def _wait(self, leaving: int) -> None:
        while len(self._scoring) > leaving:
            self._keep(self._scoring.popleft().result())

    def _keep(self, scored: pd.DataFrame) -> None:
        self._scored.append(scored)
        if self._on_scored:
            self._on_scored(len(scored))

    def _add_to_sample(self, keyed: pd.DataFrame, texts: dict[str, pd.Series]) -> None:
        key_a = pair_key = keyed["key_a"].to_numpy()
        wanted, in_order = texts["response_a"] != "", np.ones(len(keyed), bool)
        if "key_b" in keyed:
            key_b = keyed["key_b"].to_numpy()
            pair_key, in_order = unordered_key(key_a, key_b), key_a <= key_b
            wanted &= (key_a != key_b) & (texts["response_b"] != "")
        # A prompt's pairs stay together, so that best-of-N has candidates.
        draw = np.where(texts["prompt"] == "", pair_key, keyed["prompt_key"])
        if len(self._sample) == SAMPLED_PAIRS:
            wanted &= draw <= self._sample["draw"].iloc[-1]
        wanted = wanted.to_numpy()
        a, b, a_first = texts["response_a"][wanted], texts["response_b"][wanted], in_order[wanted]
        pairs = {
            "pair_key": pair_key[wanted],
            "draw": draw[wanted],
            "prompt": texts["prompt"][wanted],
            "first": a.where(a_first, b),
            "second": b.where(a_first, a),
            "reference": texts["reference"][wanted],
        }
        self._offer(pd.DataFrame(pairs))

    def _offer(self, pairs: pd.DataFrame) -> None:
        if len(pairs.columns):
            self._candidates.append(pairs)
        if sum(map(len, self._candidates)) > SAMPLED_PAIRS:
            self._keep_lowest()

    def _keep_lowest(self) -> None:
        if self._candidates:
            earlier = [self._sample] if len(self._sample) else []
            pool = pd.concat([*earlier, *self._candidates], ignore_index=True)
            keys = pool[["draw", "pair_key"]].drop_duplicates("pair_key").sort_values(["draw", "pair_key"])
            lowest = keys.groupby("draw").head(SAMPLED_PAIRS_A_PROMPT).index[:SAMPLED_PAIRS]
            self._sample, self._candidates = pool.take(lowest).reset_index(drop=True), []


SECONDS_BEFORE_PROGRESS = 5


def as_it_is_now(source: Sources) -> Sources:
    """The source as it is now, whatever is later done to the frame or the working folder."""
    if isinstance(source, pd.DataFrame):
        return source.copy(deep=False)
    if isinstance(source, Excerpt):
        return source
    paths = [source] if isinstance(source, str | PathLike) else source
    return [path if "://" in str(path) else Path(path).expanduser().absolute() for path in paths]


def read_and_score(
    source: Sources, settings: Settings, styles: Mapping[str, Style] = STYLES
) -> tuple[Reading, pd.DataFrame]:
    """The rows with measures in place of their texts, and the sample of pairs that keep theirs."""
    with connect() as cluster, ExitStack() as stack:
        if cluster:
            stack.enter_context(warnings.catch_warnings())
            # Texts travel in the task and are not scattered, so that it outlives a worker that dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            workers, count = cluster.get_executor(pure=False), sum(cluster.nthreads().values())
        else:  # Scoring is mostly in Arrow, which lets threads run side by side.
            workers, count = ThreadPoolExecutor(THREADS), THREADS
            stack.callback(workers.shutdown, cancel_futures=True)
        progress = stack.enter_context(_progress())
        measurer = TextMeasurer(workers, at_once=count + 1, styles=styles, on_scored=progress.update)
        apart = partial(_read_on_workers, workers, measurer) if cluster else None
        reading = read_log(source, settings, measurer.take, apart)
        return replace(reading, judgments=measurer.with_measures(reading.judgments)), measurer.sample


def read_again(
    source: Sources | None, settings: Settings, before: Reading, style: Style | None = None
) -> pd.DataFrame:
    """The rows of an earlier reading with their texts, which a log does not keep, or with a `style`'s scores."""
    if source is None:
        raise InputError("This log was not made by load, so its texts cannot be read again.")
    reading = (
        read_and_score(source, settings, {style.name: style})[0] if style else read_log(source, settings)
    )
    then, now = ([file.sha256 for file in each.sources] for each in (before, reading))
    if then != now and not isinstance(source, pd.DataFrame):
        raise InputError("The log's files have changed since it was loaded.", "Load it again.")
    return reading.judgments


def _progress() -> tqdm:
    """A count of the responses scored, shown once a log has proved slow. A scheduler's log gets fewer lines."""
    # Under `run` it goes to the terminal, and not into the notebook that becomes the report.
    stream = sys.__stderr__ if os.environ.get(RUN_VARIABLE) else sys.stderr
    in_notebook = "ipykernel" in sys.modules and stream is sys.stderr
    watched = stream is not None and (stream.isatty() or in_notebook)
    return tqdm(
        desc="Scoring",
        unit=" responses",
        unit_scale=True,
        file=stream,
        leave=False,
        delay=SECONDS_BEFORE_PROGRESS,
        mininterval=0.5 if watched else SECONDS_BEFORE_PROGRESS,
    )


def _read_on_workers(
    workers: Executor, measurer: TextMeasurer, files: Sequence[Place], into: Gathered
) -> Iterator[Gathered | None]:
    """What was read from each file, or None where it has to be read here. A lone file always is, since its
    texts are then scored by all the workers and not by one."""
    if len(files) == 1:
        yield None
        return
    others = list(into.elsewhere)
    files = [file.absolute() if isinstance(file, Path) else file for file in files]
    tasks = [
        workers.submit(_read, file, _stamp(file), into.settings, others, measurer.styles) for file in files
    ]
    while tasks:
        gathered, measured = tasks.pop(0).result() or (None, None)
        if measured:
            measurer.merge(measured)
        yield gathered


def _read(
    file: Place,
    stamp: tuple[int, int] | None,
    settings: Settings,
    elsewhere: list[str],
    styles: Mapping[str, Style],
) -> tuple[Gathered, TextMeasurer] | None:
    if _stamp(file) != stamp:  # This worker does not share the folder.
        return None
    measurer = TextMeasurer(styles=styles)
    gathered = Gathered(settings, measurer.take, elsewhere)
    try:
        gathered.add(open_file(file, settings))
    except InputError:
        return None
    gathered.measure = None
    return gathered, measurer


def _stamp(file: Place) -> tuple[int, int] | None:
    if not (isinstance(file, Path) and file.is_file()):
        return None
    return file.stat().st_size, file.stat().st_mtime_ns
