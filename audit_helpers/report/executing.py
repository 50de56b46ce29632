"""Execute a series of notebooks as one papermill run, in one kernel of this interpreter.

A kernel each would import the libraries and read the log once a notebook.
"""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import nbformat
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME
from nbformat import NotebookNode

from audit_helpers.errors import InputError, NotebookError
from audit_helpers.report import in_kernel
from audit_helpers.report.kernel import Oversight, started_kernel
from audit_helpers.report.series import INJECTED, Notebook, has_tag
from audit_helpers.report.vega import draw_charts, picture_of, undrawn_spec

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
KERNEL_DIED = "a dead kernel"
"""The `kind` of NotebookError that no exception caused."""

# It would print that a kernel died, which the error says too.
logging.getLogger("papermill").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class _Step:
    """One cell of the joined notebook, and where it came from."""

    notebook: Notebook
    cell: NotebookNode
    place: str
    announcement: str = ""


def execute_notebooks(
    notebooks: Sequence[Notebook], oversight: Oversight, meanwhile: Callable[[], object]
) -> None:
    """Fill in the notebooks' outputs, or raise InputError or NotebookError at the first cell that fails.

    `meanwhile` is called on another thread while the first cells run.
    """
    steps = [
        step
        for number, notebook in enumerate(notebooks, 1)
        for step in _steps(notebook, f"[{number}/{len(notebooks)}] {notebook.path.stem}")
    ]
    # vl-convert lets other threads run, so charts are drawn here while the kernel goes on.
    with ThreadPoolExecutor(1) as drawer:
        executed = _execute(steps, oversight, drawer, meanwhile)
    for step, cell in zip(steps, executed.cells, strict=True):
        step.cell.outputs = cell.outputs
        draw_charts(step.cell)
    for notebook in notebooks:
        notebook.node.metadata.language_info = executed.metadata.language_info
        _number_cells(notebook)


def _steps(notebook: Notebook, announcement: str) -> Iterator[_Step]:
    module = f"__import__('sys').modules[{in_kernel.__name__!r}]"
    opening = f"{module}.start_notebook(get_ipython(), {str(notebook.path.parent)!r})"
    yield _Step(notebook, nbformat.v4.new_code_cell(opening), "before its first cell", announcement)
    number = 0
    for cell in notebook.node.cells:
        if has_tag(cell, INJECTED):
            yield _Step(notebook, cell, "setting its parameters")
            continue
        number += 1
        if cell.cell_type == "code":
            yield _Step(notebook, cell, f"cell {number}")


def _execute(
    steps: Sequence[_Step], oversight: Oversight, drawer: ThreadPoolExecutor, meanwhile: Callable[[], object]
) -> NotebookNode:
    running = steps[0]
    drawings: list[tuple[_Step, Future[str]]] = []

    def on_start(cell: NotebookNode, cell_index: int) -> None:
        nonlocal running
        running = steps[cell_index]
        if running.announcement:
            oversight.say(running.announcement)

    def on_executed(cell: NotebookNode, cell_index: int, execute_reply: dict[str, Any]) -> None:
        _raise_if_failed(running, cell.outputs, execute_reply["content"])
        for spec in filter(None, map(undrawn_spec, cell.outputs)):
            drawings.append((running, drawer.submit(picture_of, spec)))

    joined = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(step.cell.source) for step in steps])
    with started_kernel(oversight) as kernel:
        # Imported while the kernel starts.
        import papermill
        from nbclient.exceptions import DeadKernelError

        drawer.submit(meanwhile)
        try:
            executed = papermill.execute_notebook(
                joined,
                None,
                kernel_name=NATIVE_KERNEL_NAME,
                km=kernel,
                progress_bar=False,
                request_save_on_cell_execute=False,
                on_cell_start=on_start,
                on_cell_executed=on_executed,
            )
        except DeadKernelError:
            raise _failure(running, KERNEL_DIED, "The kernel died. It may have run out of memory.") from None
    for step, drawing in drawings:
        if error := drawing.exception():
            raise _failure(step, type(error).__name__, f"Its chart cannot be drawn: {error}")
    return executed


def _raise_if_failed(step: _Step, outputs: Sequence[NotebookNode], reply: dict[str, Any]) -> None:
    payloads = {payload.pop("source"): payload for payload in map(dict, reply.get("payload", ()))}
    if record := payloads.get(in_kernel.INPUT_ERROR):
        message = record.pop("message")
        refusal = InputError(**record)
        refusal.args = (message,)
        raise refusal
    # papermill lets sys.exit(0) pass, and IPython reports success when a result fails to display.
    errors = [output for output in outputs if output.output_type == "error"]
    error = errors[0] if errors else reply if reply["status"] == "error" else None
    if "ask_exit" in payloads or (error and error["ename"] == "SystemExit"):
        raise _failure(step, "SystemExit", "The cell called exit, which would leave the audit unfinished.")
    if error:
        raise _failure(step, error["ename"], _COLOUR_CODE.sub("", "\n".join(error["traceback"])).strip("-\n"))


def _failure(step: _Step, kind: str, detail: str) -> NotebookError:
    where, first_line = (
        f"{step.notebook.path.name}, {step.place}",
        step.cell.source.strip().partition("\n")[0],
    )
    return NotebookError(f"{where} failed: {first_line}\n{detail}", where=where, kind=kind)


def _number_cells(notebook: Notebook) -> None:
    """Count executions from 1, as if the notebook had run alone."""
    code = [cell for cell in notebook.node.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, 1):
        cell.execution_count = count
        for output in cell.outputs:
            if output.output_type == "execute_result":
                output.execution_count = count
