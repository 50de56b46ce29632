"""Execute a series of notebooks as one papermill run, in one kernel of this interpreter.

A kernel each would import the libraries and read the log once a notebook.
"""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError
from nbconvert.filters import strip_ansi
from nbformat import NotebookNode

from audit_helpers.errors import InputError, NotebookError
from audit_helpers.report.series import INJECTED, Notebook, has_tag

# Socket paths end at about 100 bytes on every system that has them.
LONGEST_SOCKET_FOLDER = 80
# glibc would keep a heap for each thread, which on a large log adds a third to the memory.
# OpenBLAS's threads would only compete with ours.
LEAN_KERNEL = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class _Step:
    """One cell of the joined notebook, and where it came from."""

    notebook: Notebook
    cell: NotebookNode
    place: str
    announcement: str = ""


def execute_notebooks(notebooks: Sequence[Notebook]) -> None:
    """Fill in the notebooks' outputs, or raise InputError or NotebookError at the first cell that fails."""
    steps = [
        step
        for number, notebook in enumerate(notebooks, 1)
        for step in _steps(notebook, f"[{number}/{len(notebooks)}] {notebook.path.stem}")
    ]
    executed = _execute(steps)
    for step, cell in zip(steps, executed.cells, strict=True):
        step.cell.outputs = cell.outputs
    for notebook in notebooks:
        notebook.node.metadata.language_info = executed.metadata.language_info
        _number_cells(notebook)


def _steps(notebook: Notebook, announcement: str) -> Iterator[_Step]:
    # Each notebook starts as it would in JupyterLab: no names defined, in its own folder.
    opening = f"__import__('os').chdir({str(notebook.path.parent)!r})\n%reset -f"
    yield _Step(notebook, nbformat.v4.new_code_cell(opening), "before its first cell", announcement)
    number = 0
    for cell in notebook.node.cells:
        if has_tag(cell, INJECTED):
            yield _Step(notebook, cell, "setting its parameters")
            continue
        number += 1
        if cell.cell_type == "code":
            yield _Step(notebook, cell, f"cell {number}")


def _execute(steps: Sequence[_Step]) -> NotebookNode:
    running = steps[0]

    def on_start(cell: NotebookNode, cell_index: int) -> None:
        nonlocal running
        running = steps[cell_index]
        if running.announcement:
            print(running.announcement, file=sys.stderr, flush=True)

    def on_executed(cell: NotebookNode, cell_index: int, execute_reply: dict[str, Any]) -> None:
        _raise_if_failed(running, cell.outputs, execute_reply["content"])

    joined = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(step.cell.source) for step in steps])
    with _kernel() as kernel:
        try:
            return papermill.execute_notebook(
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
            raise _failure(running, "The kernel died. It may have run out of memory.") from None


def _raise_if_failed(step: _Step, outputs: Sequence[NotebookNode], reply: dict[str, Any]) -> None:
    # papermill lets sys.exit(0) pass, and IPython reports success when a result fails to display.
    errors = [output for output in outputs if output.output_type == "error"]
    error = errors[0] if errors else reply if reply["status"] == "error" else None
    asked_to_exit = any(payload.get("source") == "ask_exit" for payload in reply.get("payload", ()))
    if asked_to_exit or (error and error["ename"] == "SystemExit"):
        raise _failure(step, "The cell called exit, which would leave the audit unfinished.")
    if error and error["ename"] == InputError.__name__:
        raise InputError(error["evalue"])
    if error:
        raise _failure(step, strip_ansi("\n".join(error["traceback"])).strip("-\n"))


def _failure(step: _Step, detail: str) -> NotebookError:
    first_line = step.cell.source.strip().partition("\n")[0]
    return NotebookError(f"{step.notebook.path.name}, {step.place} failed: {first_line}\n{detail}")


def _number_cells(notebook: Notebook) -> None:
    """Count executions from 1, as if the notebook had run alone."""
    code = [cell for cell in notebook.node.cells if cell.cell_type == "code"]
    for count, cell in enumerate(code, 1):
        cell.execution_count = count
        for output in cell.outputs:
            if output.output_type == "execute_result":
                output.execution_count = count


class _Kernel(AsyncKernelManager):
    """Remembers its clients, whose channels papermill leaves open when the kernel is not its own."""

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.clients: list[Any] = []

    def client(self, **traits: Any) -> Any:
        self.clients.append(super().client(**traits))
        return self.clients[-1]

    async def close(self, *, now: bool) -> None:
        # An interrupt leaves the running cell's tasks waiting, and they would report a dead kernel.
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        for client in self.clients:
            client.stop_channels()
        if self.has_kernel:
            await self.shutdown_kernel(now=now)


@contextmanager
def _kernel() -> Iterator[_Kernel]:
    with tempfile.TemporaryDirectory(prefix="rater-audit-", ignore_cleanup_errors=True) as folder:
        use_sockets = os.name == "posix" and len(os.fsencode(folder)) <= LONGEST_SOCKET_FOLDER
        kernel = _Kernel(
            kernel_name=NATIVE_KERNEL_NAME,
            # With no folders to search, another environment's "python3" cannot take this interpreter's place.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(Path(folder, "kernel.json")),
            **({"transport": "ipc", "ip": str(Path(folder, "kernel"))} if use_sockets else {}),
        )
        finished = False
        try:
            run_sync(kernel.start_kernel)(
                # An empty IPYTHONDIR keeps the user's startup files out of the audit.
                env={**LEAN_KERNEL, **os.environ, "IPYTHONDIR": folder},
                extra_arguments=["--HistoryManager.enabled=False"],
                # What a cell's subprocesses print is in its outputs already; stdout is for the conclusion.
                stdout=subprocess.DEVNULL,
            )
            yield kernel
            finished = True
        finally:
            run_sync(kernel.close)(now=not finished)
