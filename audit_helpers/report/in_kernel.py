"""The IPython extension of the kernel that `run` starts. It sends an error's record out, beside its sentence."""

from typing import TYPE_CHECKING

from audit_helpers.errors import InputError
from audit_helpers.storage.whole_files import NO_ROOM, cannot_write

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

INPUT_ERROR = "rater_audit_input_error"


def load_ipython_extension(shell: "InteractiveShell") -> None:
    def send_record(result: "ExecutionResult") -> None:
        error = result.error_in_exec
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            error = cannot_write("The output", error)
        if isinstance(error, InputError):
            record = {name: getattr(error, name) for name in ("cause", "remedy", "code", "file", "row")}
            shell.payload_manager.write_payload({"source": INPUT_ERROR, "message": str(error), **record})

    shell.events.register("post_run_cell", send_record)
