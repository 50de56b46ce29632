"""The nbconvert exporter that makes executed notebooks into one HTML file, which needs no network.

`jupyter nbconvert --to rater_audit`, `rater-audit render` and `rater-audit run` all use it.
"""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nbconvert.exporters import FilenameExtension, TemplateExporter
from nbformat import NotebookNode
from traitlets import Unicode, default

from audit_helpers.errors import InputError
from audit_helpers.report.cell_html import CODE_FORMATTER
from audit_helpers.report.layout import lay_out
from audit_helpers.report.series import Notebook, said_by
from audit_helpers.report.vega import draw_charts, vega_bundle

FOLDER = Path(__file__).parent


class ReportExporter(TemplateExporter):
    """A page with a section for each notebook. `--template-file` takes a template of your own."""

    export_from_notebook = "Rater audit report"
    output_mimetype = "text/html"
    title = Unicode("", help="The page's heading. Unset: the name of the log.").tag(config=True)
    file_extension = FilenameExtension(".html").tag(config=True)
    template_name = Unicode("base").tag(config=True, affects_template=True)
    template_file = Unicode("page.html.j2").tag(config=True, affects_template=True)

    @default("extra_template_paths")
    def _default_extra_template_paths(self) -> list[str]:
        return [str(FOLDER), str(Path.cwd())]

    def from_notebook_node(  # type: ignore[override]
        self, nb: NotebookNode, resources: dict[str, Any] | None = None, **_: Any
    ) -> tuple[str, dict[str, Any]]:
        """One notebook's page, after nbconvert's preprocessors, such as the one of `--execute`."""
        node, resources = super(TemplateExporter, self).from_notebook_node(nb, resources)
        named = resources["metadata"]
        notebook = Notebook(Path(named.get("path") or "", f"{named['name']}.ipynb"), node)
        require_executed(notebook)
        return self.from_notebooks([notebook]), resources

    def from_notebooks(self, notebooks: Sequence[Notebook]) -> str:
        """The page of executed notebooks, in the order given."""
        for notebook in notebooks:
            for cell in notebook.node.cells:
                draw_charts(cell)
        scripts = [vega_bundle(), (FOLDER / "page.js").read_text(encoding="utf-8")]
        sheets = [sheet.read_text(encoding="utf-8") for sheet in sorted(FOLDER.glob("*.css"))]
        return self.template.render(
            title=self.title or said_by(notebooks, "title"),
            log_name=said_by(notebooks, "log_name") or (said_by(notebooks, "log") or {}).get("name"),
            layout=lay_out(notebooks),
            show_code=not self.exclude_input,
            styles=[*CODE_FORMATTER.get_token_style_defs(".source"), *sheets],
            scripts=scripts,
            policy=_content_security_policy(scripts),
        )

    def _create_environment(self) -> Any:
        # nbconvert's own escapes nothing, and users' text must stay text.
        return super()._create_environment().overlay(autoescape=True, trim_blocks=True, lstrip_blocks=True)


def require_executed(notebook: Notebook) -> None:
    """A page of a notebook that stopped halfway would read as a finished audit."""
    code = [cell for cell in notebook.node.cells if cell.cell_type == "code" and cell.source.strip()]
    if any(output.output_type == "error" for cell in code for output in cell.outputs):
        cause = "one of its cells failed."
    elif code and not any(cell.execution_count or cell.outputs for cell in code):
        cause = "it has not been run."
    else:
        return
    remedy = "Run all its cells, in JupyterLab or with papermill, and save it."
    raise InputError(cause, remedy, code="not_executed", file=str(notebook.path))


def _content_security_policy(scripts: Sequence[str]) -> str:
    """Only these scripts may run and nothing may be fetched, whatever a response in the log holds."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
