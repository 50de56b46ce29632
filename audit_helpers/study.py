"""What the notebooks of one audit share: the log, and the findings that each has saved."""

import json
import os
import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar, cast, get_args

import pandas as pd
from IPython import get_ipython
from IPython.display import display
from pydantic import AliasChoices, BaseModel, Field

from audit_helpers import views
from audit_helpers.bundled import data_file
from audit_helpers.charts.theme import enable_charts
from audit_helpers.errors import InputError
from audit_helpers.findings.auditing import Audit, find_in_other_dimensions
from audit_helpers.findings.changes import Changes
from audit_helpers.findings.finding import CLAIMS, Finding, Prediction, plain, restore
from audit_helpers.findings.pipeline import FOLLOWING_P2, judge, says_nothing
from audit_helpers.findings.wording import listed
from audit_helpers.log.loading import load_with
from audit_helpers.log.log import Log
from audit_helpers.parallel import RUN_VARIABLE
from audit_helpers.reading.files import list_files
from audit_helpers.report.provenance import describe_run, name_the_log, names_of_raters, what_was_read
from audit_helpers.report.record import LOG, note_reading, value_hash
from audit_helpers.report.series import OURS
from audit_helpers.settings import Settings, require_one_of
from audit_helpers.storage.addresses import Address, Place, place, with_secrets
from audit_helpers.storage.config import CONFIG_NAME, resolve_settings
from audit_helpers.storage.results import WORKING_FOLDER, ResultsFolder

# Settings that notebooks may differ in without reading the log again.
_ANALYSIS = (
    "smallest_effect",
    "style",
    "random_order",
    "seed",
    "dimensions",
    "embedding_model",
    "quote",
    "budget",
)
# Those that a notebook's first cell names. Any other goes in its `options`.
_PARAMETERS = ("columns", "choices", "state", "dimension", "style", "smallest_effect", "random_order")
_FLAG = r"(?<![\w-])--(?P<name>[a-z][a-z-]+)(?P<value> '[^']*'| [^\s=]+=[^\s.,;)]+| [\w-]+:[\w-]+| length\b)?"
_Saved = TypeVar("_Saved", Finding, Changes)
_logs: dict[str, Log] = {}
_names_before_a_log: set[str] = set()
"""What this kernel had defined when it first opened a study. Anything later may have come from a log."""


class _SavedFile(BaseModel):
    """What a notebook saved, with what it was made from."""

    format: Literal[1, 2]
    """Format 1 gave each effect's figures without its error. `restore` reads both."""
    data: str
    read: str
    settings: dict[str, object]
    edited: set[str] = set()
    dimension: str
    content: object = Field(validation_alias=AliasChoices("finding", "changes", "results"))


@dataclass(frozen=True, eq=False)
class Study:
    """A notebook's `log` and `settings`, and its way of passing results on. `open_study` returns one."""

    log: Log
    out_dir: Path
    edited: frozenset[str] = frozenset()
    """The settings that this notebook gave for itself, and did not leave to audit.toml or the defaults."""
    _ended: set[str] = field(default_factory=set, repr=False)

    @property
    def settings(self) -> Settings:
        return self.log.settings

    def can_test(self, prediction: Prediction) -> bool:
        """Whether the log allows a prediction. If not, this shows why, and that is all of its section."""
        following = self._followed_by(prediction)
        if following is not None and following.members:
            return True  # Trying it would take as long as its whole section.
        finding = judge(self.log, prediction, following=following, robustness=False)
        if says_nothing(finding):
            self.end_section(finding)
            self._ended.add(prediction)
        return not says_nothing(finding)

    def finding(self, prediction: Prediction) -> Finding:
        """What that prediction's notebook found, with its edits; or, if it has not run, the default finding."""
        # P4 and P5 may have a threshold of their own, and still build on P2's controls.
        stored = self._stored(prediction, ignoring={"smallest_effect"})
        if stored and stored.dimension == self.log.dimension and not self._overrides("style", stored):
            return restore(Finding, stored.content)
        return judge(self.log, prediction, following=self._followed_by(prediction))

    def _followed_by(self, prediction: Prediction) -> Finding | None:
        return self.finding("P2") if prediction in FOLLOWING_P2 else None

    def save(self, finding: _Saved) -> _Saved:
        """Keep a finding, or the table of changes, for the conclusion. Returns it, so that it shows."""
        if isinstance(finding, Changes):
            self._store("changes", changes=asdict(finding))
            return finding
        finding = self._in_step_with_p2(finding)
        self._store(finding.prediction, finding=asdict(finding))
        if "dimension" in self.edited and len(self.log.dimensions) > 1:
            finding = replace(finding, summary=f"In {self.log.dimension}: {finding.summary}")
        if says_nothing(finding) and finding.prediction not in self._ended:
            self.end_section(finding)
        return finding

    def end_section(self, reason: object) -> None:
        """In the report, this notebook shrinks to `reason`, and to any cell that you added."""
        display(reason, metadata={OURS: {"ends_section": True}})

    def save_table(self, name: str, table: pd.DataFrame | None) -> None:
        """Write tables/NAME.csv, with its index if that has a name. With nothing to write, remove an earlier one."""
        if table is None or table.empty:
            self._results.write_table(name, None)
            return
        table = table.reset_index(drop=not any(table.index.names))
        self._results.write_table(name, table.assign(simulated=bool(self.log.simulated)))

    def save_results(self, name: str, results: object) -> None:
        """Keep a further section's results. They stand under `name` in results.json."""
        self._store(f"sections/{name}", results=plain(results))

    def saved_results(self, name: str) -> Any:
        """What a section saved under `name` for this data and these settings, or an empty dict."""
        stored = self._stored(f"sections/{name}")
        return stored.content if stored else {}

    def gather(self) -> Audit:
        """The saved findings. Any that is missing, or was made from other data or settings, is computed anew."""
        by_dimension = {self.log.dimension: {}, **find_in_other_dimensions(self.log)}
        for name in CLAIMS:
            stored = self._stored(name)
            if stored and stored.dimension in by_dimension:
                own = by_dimension[stored.dimension]
                by_dimension[stored.dimension] = {**own, name: restore(Finding, stored.content)}
                if (passed_on := self._differing(stored)) and RUN_VARIABLE not in os.environ:
                    display(views.note(f"{name} keeps its notebook's own {listed(sorted(passed_on))}."))
            elif self._path(name).exists():
                display(views.note(f"{name} was saved from other data or settings, so it was computed anew."))
        saved = by_dimension.pop(self.log.dimension)
        found: dict[str, Finding] = {}
        for name in get_args(Prediction):
            if name in saved:
                found[name] = self._in_step_with_p2(saved[name])
            else:
                found[name] = judge(self.log, name, following=found.get("P2"))
        return Audit(self.log, found, by_dimension, self.saved_changes())

    def saved_changes(self) -> Changes | None:
        """The table of changes that a notebook saved for this dimension, if any."""
        stored = self._stored("changes")
        return restore(Changes, stored.content) if stored and stored.dimension == self.log.dimension else None

    def publish(self, result: Audit) -> None:
        """Write results.json, and the tables of findings, effects and changes."""
        for name, table in result.tables().items():
            self.save_table(name, table)
        results = result.to_dict() | describe_run(self.log)
        for path in sorted(self.out_dir.glob(f"{WORKING_FOLDER}/sections/*.json")):
            if saved := self.saved_results(path.stem):
                results.setdefault(path.stem, saved)
        self._results.write_json(results)

    def _in_step_with_p2(self, finding: Finding) -> Finding:
        """P4 and P5 take P2's controls and threshold, unless their own notebook has set another threshold."""
        stored = self._stored("P2", ignoring={"smallest_effect"})
        if finding.prediction not in FOLLOWING_P2 or stored is None:
            return finding
        p2 = self.finding("P2")
        if finding.style not in (p2.style, self.settings.style):
            return finding
        threshold = p2.smallest_effect
        if self._overrides("smallest_effect", stored):
            threshold = self.settings.smallest_effect
        elif finding.smallest_effect not in (None, self.settings.smallest_effect):
            threshold = finding.smallest_effect
        agrees = (finding.style, finding.smallest_effect) == (p2.style, threshold)
        if agrees and finding.holding == p2.holding and (p2.supported or not finding.supported):
            return finding
        return judge(self.log, cast(Prediction, finding.prediction), following=p2, smallest_effect=threshold)

    @property
    def _read(self) -> str:
        return value_hash(what_was_read(self.log))

    @property
    def _results(self) -> ResultsFolder:
        return ResultsFolder(self.out_dir, self._read)

    def _path(self, name: str) -> Path:
        return self.out_dir / WORKING_FOLDER / f"{name}.json"

    def _store(self, name: str, **content: object) -> None:
        stamps = {"data": self.log.fingerprint, "read": self._read, "settings": _stamp(self.settings)}
        stamps |= {"edited": sorted(self.edited), "dimension": self.log.dimension}
        text = json.dumps({"format": 2, **stamps, **content})
        self._results.write_text(text, f"{WORKING_FOLDER}/{name}.json")

    def _stored(self, name: str, ignoring: Set[str] = frozenset()) -> _SavedFile | None:
        """What was saved from this data, if its settings are these but for its own notebook's edits.

        Within one `run` nothing can be stale, so there every difference is an edit.
        """
        try:
            stored = _SavedFile.model_validate_json(self._path(name).read_bytes())
        except (OSError, ValueError):
            return None
        if stored.read != self._read:
            return None
        if RUN_VARIABLE in os.environ:
            return stored
        if differing := self._differing(stored):
            passed_on = (stored.edited - self.edited) | (ignoring & self.edited)
            return stored if differing <= passed_on else None
        return stored if stored.data == self.log.fingerprint else None

    def _differing(self, stored: _SavedFile) -> set[str]:
        own = _stamp(self.settings)
        return {name for name, value in stored.settings.items() if own.get(name, value) != value}

    def _overrides(self, setting: str, stored: _SavedFile) -> bool:
        return setting in self.edited and setting in self._differing(stored)


def open_study(
    log_path: str | Sequence[str] | None = None,
    out_dir: str | None = None,
    config: str | None = None,
    options: Mapping[str, object] | None = None,
    **settings: object,
) -> Study:
    """Read a notebook's log, once for each kernel, and set up its charts.

    Parameters
    ----------
    log_path : str or list of str, optional
        A file, a folder or several. By default, the simulated demo log.
    out_dir : str, optional
        Where findings and tables go; `out/notebooks` by default.
    config : str, optional
        An audit.toml. With a `log_path`, the default is the one in the working folder, if any.
    options : dict, optional
        Any settings of audit.toml. They win over the others.
    **settings
        Any settings of audit.toml. Those that are not None win over `config`.

    Returns
    -------
    Study
        It has the `log` and `settings`. `save`, `save_table` and `save_results` put results in the output.

    Examples
    --------
    >>> study = ah.open_study(log_file, out_dir, smallest_effect=5)
    >>> study.save(ah.judge(study.log, "P2")).smallest_effect
    5.0
    """
    given = {name: value for name, value in settings.items() if value is not None} | dict(options or {})
    shell = None if RUN_VARIABLE in os.environ else get_ipython()
    if shell and not _names_before_a_log:
        _names_before_a_log.update(shell.user_ns)
    try:
        return _open(log_path, out_dir, config, given)
    except InputError as error:
        if shell is None:
            raise
        _forget_results(shell.user_ns)
        cause, remedy = (re.sub(_FLAG, _as_parameter, part) for part in (error.cause, error.remedy))
        raise InputError(cause, remedy, code=error.code, file=error.file, row=error.row) from None


def _open(
    log_path: str | Sequence[str] | None, out_dir: str | None, config: str | None, given: dict[str, object]
) -> Study:
    folder = place(out_dir or Path("out", "notebooks"))
    if isinstance(folder, Address):
        raise InputError("out_dir must be a local folder. Only rater-audit run can write to an address.")
    given |= {name: _found(given[name]) for name in ("state", "ratings") if name in given}
    if log_path is None:
        config = config or str(data_file("demo_audit.toml"))
    elif config is None and Path(CONFIG_NAME).is_file():
        config = CONFIG_NAME  # As `init` leaves it, beside the notebooks.
        display(views.note(f"Using the settings in {CONFIG_NAME}."))
    config = _found(config)
    resolved = resolve_settings(config, **given)
    if log_path is None:
        log_path = str(data_file("demo_log.parquet"))
        resolved = replace(resolved, state=resolved.state or str(data_file("demo_state.csv")))
    enable_charts()
    logs = [place(_found(path)) for path in (log_path if isinstance(log_path, list | tuple) else [log_path])]
    files = list_files(logs, resolved)
    study = Study(_load_once(logs, files, resolved), folder, frozenset(given))
    study._results.remove_other_logs_files()
    _note_reading(study, logs, files, config)
    name_the_log(study.log)
    return study


def _forget_results(names: dict[str, object]) -> None:
    """So that no later cell can show an earlier log's result. Imports and functions stay."""
    for name in names.keys() - _names_before_a_log:
        if not (name.startswith("_") or callable(names[name]) or isinstance(names[name], ModuleType)):
            del names[name]


def _as_parameter(flag: re.Match[str]) -> str:
    """A command-line flag, as a notebook's first cell sets it."""
    name, value = flag["name"].replace("-", "_"), (flag["value"] or "").strip("' ")
    name = {"map": "columns", "choice": "choices"}.get(name, name)
    if name != "config" and not hasattr(Settings(), name):
        return flag[0]
    parameter = name if name in ("config", *_PARAMETERS) else f'options["{name}"]'
    key, _, meaning = value.partition("=")
    written = json.dumps({key: meaning} if meaning else value, ensure_ascii=False)
    return f"{parameter} = {written}" if value else parameter


def _found(path: Any) -> Any:
    """Jupyter works in the notebooks' folder, and people write paths from the project's, one or two up."""
    if not (path and isinstance(path, str | Path) and any(Path().glob("*.ipynb"))):
        return path
    places = (path, os.path.join("..", path), os.path.join("..", "..", path))
    return next(filter(os.path.exists, places), path)


def _load_once(logs: list[Place], files: list[Place], settings: Settings) -> Log:
    changes = [_change_mark(file) for file in (*files, *_named_files(settings).values())]
    reading = {name: value for name, value in settings.to_dict().items() if name not in _ANALYSIS}
    # A style that is a function may have been defined anew under the same name.
    key = repr((changes, reading, settings.styles))
    if key not in _logs:
        _logs.clear()
        _logs[key] = load_with(list(map(with_secrets, logs)), settings)
    log = _logs[key]
    require_one_of(settings.style, log.styles, "style")
    return log if log.settings == settings else replace(log, settings=settings)


def _named_files(settings: Settings) -> dict[str, Place]:
    return {role: place(file) for role, file in settings.files().items()}


def _change_mark(file: Place) -> object:
    if isinstance(file, Address):
        return file.url, file.stamp()
    return file.exists() and (file.absolute(), file.stat().st_mtime_ns, file.stat().st_size)


def _note_reading(study: Study, logs: list[Place], files: list[Place], config: str | None) -> None:
    def full(file: Place) -> str:
        return str(file) if isinstance(file, Address) else file.absolute().as_posix()

    named = _named_files(study.settings) | ({"config": place(config)} if config else {})
    inputs = [(LOG, full(log)) for log in logs]
    inputs += [(role, full(file)) for role, file in named.items()]
    read = [full(file) for file in (*files, named.get("state")) if file]
    hashes = [source.sha256 for source in study.log.reading.sources]
    # The lengths differ only if a file arrived meanwhile, which the run refuses.
    by_file = dict(zip(read, hashes, strict=False))
    withheld = names_of_raters(study.log, [*read, *(path for _, path in inputs)])
    note_reading(study.out_dir, inputs, by_file, withheld)


def _stamp(settings: Settings) -> dict[str, object]:
    without_credentials = {role: str(file) for role, file in _named_files(settings).items()}
    return json.loads(json.dumps(settings.with_files(without_credentials).to_dict()))
