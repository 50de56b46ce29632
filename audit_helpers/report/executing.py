"""Execute a series of notebooks as one papermill run, in one kernel of this interpreter.

A kernel each would import the libraries and read the log once a notebook. None of the user's Jupyter or IPython
settings can reach it.
"""

import asyncio
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import nbformat
from jupyter_client import AsyncKernelClient, AsyncKernelManager
from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager
from jupyter_core.utils import run_sync
from nbformat import NotebookNode

from audit_helpers.errors import InputError, NotebookError
from audit_helpers.parallel import RUN_VARIABLE, SCHEDULER_VARIABLE
from audit_helpers.report import in_kernel
from audit_helpers.report.series import INJECTED, Notebook, has_tag
from audit_helpers.report.vega import draw_charts
from audit_helpers.storage.whole_files import temporary_folder

# Socket paths end at about 100 bytes on every system that has them.
LONGEST_SOCKET_FOLDER = 80
# glibc would keep a heap for each thread, which on a large log adds a third to the memory.
# OpenBLAS's threads would only compete with ours.
LEAN_KERNEL = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"
)
SECONDS_BETWEEN_LOOKS = 0.2
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
KERNEL_DIED = "a dead kernel"
"""The `kind` of NotebookError that no exception caused."""

# It would print that a kernel died, which the error says too.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class Kernel(AsyncKernelManager):
    """Remembers its client, whose channels papermill leaves open when the kernel is not its own."""

    opened: AsyncKernelClient | None = None

    def client(self, **traits: object) -> AsyncKernelClient:  # type: ignore[override]
        self.opened = client = super().client(**traits)
        return client

    async def close(self, *, now: bool) -> None:
        # An interrupt leaves the running cell's tasks waiting, and they would report a dead kernel.
        abandoned = asyncio.all_tasks() - {asyncio.current_task()}
        for task in abandoned:
            task.cancel()
        await asyncio.gather(*abandoned, return_exceptions=True)
        if self.opened:
            self.opened.stop_channels()
        if self.has_kernel:
            await self.shutdown_kernel(now=now)


@contextmanager
def started_kernel(should_stop: Callable[[], bool] | None) -> Iterator[Kernel]:
    environment = LEAN_KERNEL | dict(os.environ)
    if should_stop:
        environment |= _ONE_THREAD
        # A job that waited for the cluster's workers could be holding the last of them.
        environment.pop(SCHEDULER_VARIABLE, None)
    with temporary_folder() as folder:
        use_sockets = os.name == "posix" and len(os.fsencode(folder)) <= LONGEST_SOCKET_FOLDER
        kernel = Kernel(
            kernel_name=NATIVE_KERNEL_NAME,
            # With no folders to search, another environment's "python3" cannot take this interpreter's place.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(folder / "kernel.json"),
            **({"transport": "ipc", "ip": str(folder / "kernel")} if use_sockets else {}),
        )
        finished, closing = False, threading.Event()

        def kill_when_told() -> None:
            while should_stop and not closing.wait(SECONDS_BETWEEN_LOOKS):
                if should_stop():
                    process.kill()

        try:
            run_sync(kernel.start_kernel)(
                # An empty IPYTHONDIR keeps the user's startup files out of the audit.
                env=environment | {"IPYTHONDIR": str(folder), RUN_VARIABLE: "1"},
                extra_arguments=["--HistoryManager.enabled=False", f"--ext={in_kernel.__name__}"],
                # What a cell's subprocesses print is in its outputs already; stdout is for the conclusion.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL if should_stop else None,
            )
            process = kernel.provisioner.process  # type: ignore[union-attr]
            threading.Thread(target=kill_when_told, daemon=True).start()
            yield kernel
            finished = True
        finally:
            closing.set()
            run_sync(kernel.close)(now=not finished)


@dataclass(frozen=True)
class _Step:
    """One cell of the joined notebook, and where it came from."""

    notebook: Notebook
    cell: NotebookNode
    place: str
    announcement: str = ""

    def failure(self, kind: str, detail: str) -> NotebookError:
        where = f"{self.notebook.path.name}, {self.place}"
        first_line = self.cell.source.strip().partition("\n")[0]
        return NotebookError(f"{where} failed: {first_line}\n{detail}", where=where, kind=kind)


def execute_notebooks(
    notebooks: Sequence[Notebook], should_stop: Callable[[], bool] | None, meanwhile: Callable[[], object]
) -> None:
    """Fill in the notebooks' outputs, or raise InputError or NotebookError at the first cell that fails.

    `meanwhile` is called on another thread while the first cells run.
    """
    steps: list[_Step] = []
    for number, notebook in enumerate(notebooks, 1):
        steps += _steps(notebook, f"[{number}/{len(notebooks)}] {notebook.path.stem}")
    running = steps[0]
    drawings: list[tuple[_Step, Future[None]]] = []

    def on_start(cell: NotebookNode, cell_index: int) -> None:
        nonlocal running
        running = steps[cell_index]
        if running.announcement and not should_stop:
            print(running.announcement, file=sys.stderr, flush=True)

    def on_executed(cell: NotebookNode, cell_index: int, execute_reply: dict[str, Any]) -> None:
        _raise_if_failed(running, cell.outputs, execute_reply["content"])
        running.cell.outputs = cell.outputs
        # vl-convert lets other threads run, so charts are drawn while the kernel goes on.
        drawings.append((running, drawer.submit(draw_charts, cell.outputs)))

    cells = [nbformat.v4.new_code_cell(step.cell.source, metadata={"tags": []}) for step in steps]
    with ThreadPoolExecutor(1) as drawer, started_kernel(should_stop) as kernel:
        # Imported while the kernel starts.
        from nbclient.exceptions import DeadKernelError
        from papermill.engines import NBClientEngine

        drawer.submit(meanwhile)
        try:
            executed = NBClientEngine.execute_notebook(
                nbformat.v4.new_notebook(cells=cells, metadata={"papermill": {}}),
                kernel_name=NATIVE_KERNEL_NAME,
                km=kernel,
                progress_bar=False,
                on_cell_start=on_start,
                on_cell_executed=on_executed,
            )
        except DeadKernelError:
            raise running.failure(KERNEL_DIED, "The kernel died. It may have run out of memory.") from None
    for step, drawing in drawings:
        if error := drawing.exception():
            raise step.failure(type(error).__name__, f"Its chart cannot be drawn: {error}")
    for notebook in notebooks:
        notebook.node.metadata.language_info = executed.metadata.language_info
        # Counted from 1, as if the notebook had run alone.
        for count, cell in enumerate(notebook.code_cells, 1):
            for counted in (cell, *cell.outputs):
                if "execution_count" in counted:
                    counted.execution_count = count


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


def _raise_if_failed(step: _Step, outputs: Sequence[Mapping[str, Any]], reply: Mapping[str, Any]) -> None:
    payloads = {payload["source"]: payload for payload in reply.get("payload", ())}
    if sent := payloads.get(in_kernel.INPUT_ERROR):
        refusal = InputError(**sent["fields"])
        refusal.args = (sent["message"],)
        raise refusal
    # papermill lets sys.exit(0) pass, and IPython reports success when a result fails to display.
    errors = [output for output in outputs if output["output_type"] == "error"]
    if reply["status"] == "error":
        errors.append(reply)
    error = errors[0] if errors else None
    if "ask_exit" in payloads or (error and error["ename"] == "SystemExit"):
        raise step.failure("SystemExit", "The cell called exit, which would leave the audit unfinished.")
    if error:
        raise step.failure(error["ename"], _COLOUR_CODE.sub("", "\n".join(error["traceback"])).strip("-\n"))
