"""The IPython extension of the kernel that `run` starts."""

import atexit
import gc
import io
import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from audit_helpers.errors import InputError
from audit_helpers.storage.whole_files import NO_ROOM, cannot_write

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

INPUT_ERROR = "rater_audit_input_error"
# A notebook that took longer has probably left large arrays behind, in cycles that only the collector frees.
_SECONDS_WORTH_COLLECTING = 5
_notebook_started = time.process_time()


def spare_needless_work() -> None:
    """Call before importing nbformat, papermill or Altair, in a process that is ours.

    Each does without a module that cannot be imported. Where JupyterLab is installed, jsonschema spends over a second
    on a grammar for a format that we never check; and papermill imports boto3, though it is given no address.
    """
    for name in ("rfc3987_syntax", "papermill.s3", "papermill.abs"):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    # Imports make many objects and little garbage. At Python's own threshold, collecting takes a fifteenth of a run.
    gc.set_threshold(10_000)


def start_notebook(shell: "InteractiveShell", folder: str) -> None:
    """Start as in JupyterLab: in the notebook's folder, with no names defined.

    `%reset` would do, but its garbage collection takes a third of a second each time.
    """
    global _notebook_started
    os.chdir(folder)
    for name in shell.user_ns.keys() - shell.user_ns_hidden.keys():
        del shell.user_ns[name]
    if time.process_time() - _notebook_started > _SECONDS_WORTH_COLLECTING:
        gc.collect()
    _notebook_started = time.process_time()


def load_ipython_extension(shell: "InteractiveShell") -> None:
    spare_needless_work()
    atexit.register(gc.freeze)  # Collecting on the way out would only keep the run waiting.
    # ipykernel sends even sys.__stderr__ into the cell, but progress bars are for the terminal.
    with suppress(io.UnsupportedOperation):
        sys.__stderr__ = open(sys.stderr.fileno(), "w", closefd=False)  # type: ignore[misc]  # noqa: SIM115

    def send_record(result: "ExecutionResult") -> None:
        """Jupyter passes on only an error's sentence."""
        error = result.error_in_exec
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            error = cannot_write("The output", error)
        if isinstance(error, InputError) and shell.payload_manager:
            fields = {name: getattr(error, name) for name in ("cause", "remedy", "code", "file", "row")}
            payload = {"source": INPUT_ERROR, "message": str(error), "fields": fields}
            shell.payload_manager.write_payload(payload)

    shell.events.register("post_run_cell", send_record)
