"""Find a series of notebooks, read them and give each its parameters."""

import ast
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from audit_helpers.errors import InputError
from audit_helpers.storage.config import CONFIG_NAME

OURS = "rater_audit"
"""Our key in the metadata of a notebook or an output."""
PARAMETERS = "parameters"
INJECTED = "injected-parameters"
# Every notebook can count on these and on `options`, whether or not it declares them.
ALWAYS_NAMED = ("log_path", "out_dir", "config")


@dataclass(frozen=True)
class Notebook:
    path: Path
    node: NotebookNode

    @property
    def code_cells(self) -> list[NotebookNode]:
        return [cell for cell in self.node.cells if cell.cell_type == "code"]

    @property
    def outputs(self) -> list[NotebookNode]:
        return [output for cell in self.code_cells for output in cell.outputs]


def has_tag(cell: NotebookNode, *tags: str) -> bool:
    return any(tag in cell.metadata.get("tags", ()) for tag in tags)


def find_notebooks(folder: Path) -> list[Path]:
    """The folder's notebooks in name order, but the conclusion last, since it reads the others' findings."""
    paths = [path for path in folder.glob("*.ipynb") if not path.name.startswith(".")]
    if not paths:
        cause = "holds no notebooks" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {cause}. Make a folder of notebooks with rater-audit init DIR.")
    return conclusion_last(sorted(paths))


def conclusion_last(paths: Sequence[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: path.stem.endswith("_conclusion"))


def read_notebook(path: Path) -> Notebook:
    try:
        with warnings.catch_warnings():
            # Missing and repeated cell ids, which nbformat mends as it warns.
            warnings.simplefilter("ignore")
            node = nbformat.reads(path.read_text(encoding="utf-8-sig"), as_version=4)
            node = nbformat.v4.upgrade(node)
            nbformat.validate(node, relax_add_props=True)
    except (OSError, ValueError, AttributeError, TypeError, nbformat.ValidationError) as error:
        cause = str(error).partition("\n")[0]
        remedy = "Save it again from JupyterLab, or move it away."
        raise InputError(f"{path} cannot be read as a notebook ({cause}).", remedy) from error
    return Notebook(path.absolute(), node)


def cleared(notebook: Notebook) -> Notebook:
    """The notebook, without the outputs, parameters and title of any earlier run."""
    node = notebook.node
    node.cells = [cell for cell in node.cells if not has_tag(cell, INJECTED)]
    for cell in node.cells:
        cell.metadata.pop("papermill", None)
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    node.metadata.pop("papermill", None)
    for key in ("title", "log_name"):
        node.metadata.get(OURS, {}).pop(key, None)
    return notebook


def said_by(notebooks: Sequence[Notebook], key: str) -> Any:
    """The first value of `key` under `OURS`, in a notebook's own metadata or in an output's."""
    for notebook in notebooks:
        for holder in (notebook.node, *notebook.outputs):
            if value := holder.get("metadata", {}).get(OURS, {}).get(key):
                return value
    return None


def require_one_log(notebooks: Sequence[Notebook]) -> None:
    """Sections may differ in style, dimension and threshold, but not in what they read."""
    stamps = [(one.path.name, log["stamps"]) for one in notebooks if (log := said_by([one], "log"))]
    for (name, own), (other_name, other) in pairwise(stamps):
        if differing := [part for part in own if own[part] != other.get(part)]:
            cause = f"{name} and {other_name} disagree on the {differing[0]}, so they cannot make one report."
            remedy = f"Give both the same. Settings that every notebook needs belong in {CONFIG_NAME}."
            raise InputError(cause, remedy, code="notebooks_disagree")


def inject_parameters(notebook: Notebook, parameters: Mapping[str, object]) -> None:
    """Write the cell that sets `parameters`, after the notebook's own parameters cell or else at its top.

    A parameter that the notebook does not declare goes into `options`. What is not given keeps the notebook's
    value, and a mapping is added to the notebook's, so that one `--map` does not undo an analyst's others.
    """
    cells = notebook.node.cells
    own = [cell for cell in notebook.code_cells if not has_tag(cell, INJECTED)]
    setting = [cell for cell in own if has_tag(cell, PARAMETERS)]
    # A cell whose text was copied has lost its tag, so the first that sets `log_path` stands for it.
    setting = setting or [cell for cell in own if "log_path" in _assigned_names(cell.source)][:1]
    declared = {name for cell in setting for name in _assigned_names(cell.source)}

    values: dict[str, object] = {name: None for name in (*ALWAYS_NAMED, "options") if name not in declared}
    options = {}
    for name, value in parameters.items():
        if name in declared or name in ALWAYS_NAMED:
            values[name] = _literal(value)
        else:
            options[name] = _literal(value)
    if options:
        values["options"] = options

    lines = [_assignment(name, value, name in declared) for name, value in values.items()]
    injected = next((cell for cell in cells if has_tag(cell, INJECTED)), None)
    if injected is None:
        injected = nbformat.v4.new_code_cell(metadata={"tags": [INJECTED]})
        cells.insert(cells.index(setting[-1]) + 1 if setting else 0, injected)
    injected.source = "\n".join(["# Parameters", *lines])


def _assignment(name: str, value: object, declared: bool) -> str:
    if not (declared and isinstance(value, dict)):
        return f"{name} = {value!r}"
    # The given entries stand twice, so that they both win and come first: the first matching pattern is used.
    return f"{name} = {value!r} | ({name} if isinstance({name}, dict) else {{}}) | {value!r}"


def _assigned_names(source: str) -> set[str]:
    # IPython's own syntax (%magic, !command) assigns no parameter.
    python = "\n".join(line for line in source.splitlines() if not line.startswith(("%", "!")))
    try:
        nodes = list(ast.walk(ast.parse(python)))
    except SyntaxError:
        return set()  # Running the cell reports this, with its place.
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


def _literal(value: object) -> object:
    if isinstance(value, Path):
        return str(value.absolute())
    if isinstance(value, Mapping):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(item) for item in value]
    return value
