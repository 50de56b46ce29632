"""What the notebooks of one audit share: the log, and the findings that each has saved."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display

from audit_helpers import views
from audit_helpers.bundled import data_file
from audit_helpers.charts.output import enable_charts
from audit_helpers.errors import InputError
from audit_helpers.estimating.panel import free_memory
from audit_helpers.measuring.loading import load_with
from audit_helpers.measuring.log import Log
from audit_helpers.predictions.auditing import Audit, find, find_in_other_dimensions
from audit_helpers.predictions.finding import CLAIMS, Finding, Verdict, plain
from audit_helpers.reading.files import list_files
from audit_helpers.report.integrity.input_watch import note_reading
from audit_helpers.report.integrity.record import LOG
from audit_helpers.report.provenance import describe_run, names_of_raters
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.config import CONFIG_NAME, FILE_SETTINGS, resolve_settings
from audit_helpers.storage.safe_csv import write_csv

FINDING_FORMAT = 1
# Settings that notebooks may differ in without reading the log again.
_ANALYSIS = ("smallest_effect", "style", "random_order", "seed", "dimensions", "embedding_model")
_logs: dict[str, Log] = {}
_saved_by_this_kernel: set[str] = set()


@dataclass(frozen=True, eq=False)
class Study:
    log: Log
    out_dir: Path

    @property
    def settings(self) -> Settings:
        return self.log.settings

    def save(self, finding: Finding) -> Finding:
        """Keep a notebook's finding for the conclusion, stamped with the data and settings that made it."""
        stored = {"format": FINDING_FORMAT, "data": self.log.fingerprint, "settings": _stamp(self.settings)}
        text = json.dumps(stored | {"finding": asdict(finding)})
        _write(self.out_dir / "findings" / f"{finding.prediction}.json", text)
        _saved_by_this_kernel.add(text)
        if finding.verdict is Verdict.NOT_TESTABLE:
            self.end_section(finding)
        return finding

    def end_section(self, reason: Any) -> None:
        """In the report, this notebook shrinks to `reason`."""
        display(reason, metadata={"rater_audit": {"ends_section": True}})

    def save_table(self, name: str, table: pd.DataFrame | None) -> None:
        """Write tables/NAME.csv, unless there is nothing in it."""
        if table is not None and len(table):
            (self.out_dir / "tables").mkdir(parents=True, exist_ok=True)
            marked = table.assign(simulated=bool(self.log.simulated))
            write_csv(marked, self.out_dir / "tables" / f"{name}.csv")

    def save_results(self, name: str, results: Any) -> None:
        """Keep a further section's results. They stand under `name` in results.json."""
        text = json.dumps(
            {
                "format": FINDING_FORMAT,
                "data": self.log.fingerprint,
                "settings": _stamp(self.settings),
                "results": plain(results),
            }
        )
        _write(self.out_dir / "findings" / "sections" / f"{name}.json", text)
        _saved_by_this_kernel.add(text)

    def gather(self) -> Audit:
        """The saved findings. Any that is missing, or was made from other data or settings, is computed anew."""
        saved = {}
        for name in CLAIMS:
            path = self.out_dir / "findings" / f"{name}.json"
            if stored := self._current(path):
                saved[name] = Finding.from_dict(stored["finding"])
            elif path.exists():
                display(
                    views.note(
                        f"The saved finding for {name} came from other data or settings, so it was computed anew."
                    )
                )
        missing = [name for name in CLAIMS if name not in saved]
        found = saved | (find(self.log, missing) if missing else {})
        return Audit(self.log, {name: found[name] for name in CLAIMS}, find_in_other_dimensions(self.log))

    def saved_results(self, name: str) -> Any:
        """What a section saved under `name` for this data and these settings, or an empty dict."""
        stored = self._current(self.out_dir / "findings" / "sections" / f"{name}.json")
        return stored["results"] if stored else {}

    def publish(self, result: Audit) -> None:
        """Write results.json, and the tables of findings and effects."""
        for name, table in result.tables().items():
            self.save_table(name, table)
        results = result.to_dict() | describe_run(self.log)
        for path in sorted(self.out_dir.glob("findings/sections/*.json")):
            if saved := self.saved_results(path.stem):
                results.setdefault(path.stem, saved)
        _write(self.out_dir / "results.json", json.dumps(results, indent=1, allow_nan=False))

    def _current(self, path: Path) -> dict[str, Any] | None:
        try:
            text = path.read_text(encoding="utf-8")
            stored = json.loads(text)
        except (OSError, ValueError):
            return None
        # Within one run a notebook may have its own threshold. That is an edit, and is meant to reach the report.
        same_settings = text in _saved_by_this_kernel or stored.get("settings") == _stamp(self.settings)
        current = stored.get("format") == FINDING_FORMAT and stored.get("data") == self.log.fingerprint
        return stored if current and same_settings else None


def open_study(
    log_path: str | Sequence[str] | None = None,
    out_dir: str | None = None,
    config: str | None = None,
    options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Study:
    """Read a log (the demo's if `log_path` is None), once for each kernel, and set up its display.

    Settings come from `config`, then from those named here that are not None, then from `options`.
    """
    folder = place(str(out_dir or Path("out", "notebooks")))
    if isinstance(folder, Address):
        raise InputError("out_dir must be a local folder. To write to an address, use rater-audit run --out.")
    given = {name: value for name, value in settings.items() if value is not None} | dict(options or {})
    if log_path is None:
        config = config or str(data_file("demo_audit.toml"))
    elif config is None and Path(CONFIG_NAME).is_file():
        config = CONFIG_NAME  # As `init` leaves it, beside the notebooks.
        display(views.note(f"Using the settings in {CONFIG_NAME}."))
    resolved = resolve_settings(config, **given)
    if log_path is None:
        log_path = str(data_file("demo_log.parquet"))
        resolved = replace(resolved, state=resolved.state or str(data_file("demo_state.csv")))
    enable_charts()
    views.enable_views()
    given_logs = log_path if isinstance(log_path, list | tuple) else [log_path]
    logs = [place(path if isinstance(path, Path) else str(path)) for path in given_logs]
    files = list_files(logs, resolved)
    study = Study(_load_once(logs, files, resolved), folder)
    _note_reading(study, logs, files, config)
    return study


def _load_once(logs: list[Place], files: list[Place], settings: Settings) -> Log:
    changes = [_change_mark(file) for file in (*files, *_named_files(settings).values())]
    reading = {name: value for name, value in asdict(settings).items() if name not in _ANALYSIS}
    key = repr((changes, reading))
    if key not in _logs:
        _logs.clear()
        _logs[key] = load_with([log.url if isinstance(log, Address) else log for log in logs], settings)
    log = _logs[key]
    free_memory(log)
    return log if log.settings == settings else replace(log, settings=settings)


def _named_files(settings: Settings) -> dict[str, Place]:
    return {name: place(value) for name in FILE_SETTINGS if (value := getattr(settings, name))}


def _change_mark(file: Place) -> tuple[Any, ...]:
    if isinstance(file, Address):
        return file.url, file.stamp()
    return (str(file.absolute()), file.stat().st_mtime_ns, file.stat().st_size) if file.exists() else (file,)


def _note_reading(study: Study, logs: list[Place], files: list[Place], config: str | None) -> None:
    def full(file: Place) -> str:
        return str(file) if isinstance(file, Address) else file.absolute().as_posix()

    named = _named_files(study.settings) | ({"config": place(config)} if config else {})
    inputs = [*((LOG, full(log)) for log in logs), *((role, full(file)) for role, file in named.items())]
    read = [full(file) for file in (*files, named.get("state")) if file]
    hashes = [source.sha256 for source in study.log.reading.sources]
    # The lengths differ only if a file arrived meanwhile, which the run refuses.
    by_file = dict(zip(read, hashes, strict=False))
    withheld = names_of_raters(study.log, [*read, *(path for _, path in inputs)])
    note_reading(study.out_dir, inputs, by_file, withheld)


def _stamp(settings: Settings) -> dict[str, Any]:
    without_credentials = {name: str(file) for name, file in _named_files(settings).items()}
    return json.loads(json.dumps(asdict(settings) | without_credentials, default=str))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    os.replace(partial, path)
