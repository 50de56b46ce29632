"""The IPython extension of the kernel that `run` starts."""

import io
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from audit_helpers.errors import InputError
from audit_helpers.storage.whole_files import NO_ROOM, cannot_write

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

INPUT_ERROR = "rater_audit_input_error"


def skip_iri_grammar() -> None:
    """Call before importing nbformat or Altair, in a process that is ours.

    Where JupyterLab is installed, their jsonschema spends over a second building a grammar for a format that neither
    checks. It does without one that cannot be imported.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


def load_ipython_extension(shell: "InteractiveShell") -> None:
    skip_iri_grammar()
    # ipykernel sends even sys.__stderr__ into the cell, but progress bars are for the terminal.
    with suppress(io.UnsupportedOperation):
        sys.__stderr__ = open(sys.stderr.fileno(), "w", closefd=False)  # type: ignore[misc]  # noqa: SIM115

    def send_record(result: "ExecutionResult") -> None:
        """Jupyter passes on only an error's sentence."""
        error = result.error_in_exec
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            error = cannot_write("The output", error)
        if isinstance(error, InputError):
            record = {name: getattr(error, name) for name in ("cause", "remedy", "code", "file", "row")}
            shell.payload_manager.write_payload({"source": INPUT_ERROR, "message": str(error), **record})

    shell.events.register("post_run_cell", send_record)
