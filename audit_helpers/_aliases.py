"""Import paths of earlier releases, which notebooks copied with `init` still use."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

PACKAGE = "audit_helpers"
# Old path to the new one, or to several if it was split. A package's row covers its modules, unless one has
# a row of its own.
MOVED: dict[str, str | tuple[str, ...]] = {
    "addresses": "storage.addresses",
    "charts.compare": "tools.compare.charts",
    "charts.corrections": "corrections.charts",
    "charts.monitor": "tools.monitor.charts",
    "charts.paradigms": "paradigms.charts",
    "charts.plan": "tools.plan.charts",
    "charts.probe": "tools.probe.charts",
    "cluster": "parallel",
    "comparing": "tools.compare",
    "config": "storage.config",
    "copies": "storage.copies",
    "corrections.push": ("corrections.bias", "corrections.exposure"),
    "log_folders": "storage.log_folders",
    "measuring.authenticity.rating": ("measuring.styles.score_check", "measuring.styles.sampling"),
    "measuring.spreading": "measuring.cluster_loading",
    "monitoring": "tools.monitor",
    "monitoring.meaning": "tools.monitor.compatibility",
    "paradigms.disclosure": "measuring.disclosure",
    "planning": "tools.plan",
    "predictions.comparison": "tools.compare.comparison",
    "predictions.five": (
        "predictions.p1_session",
        "predictions.p2_style",
        "predictions.p3_stress",
        "predictions.p4_majority",
        "predictions.p5_reward_model",
    ),
    "probing": "tools.probe",
    "reading.safe_csv": "storage.safe_csv",
    "report.chart_output": "charts.output",
    "report.errors": "errors",
    "report.index": "tools.compare.index",
    "report.making": "report.build",
    "report.record": "report.integrity.record",
    "report.recording": "report.integrity.input_watch",
    "report.study": "study",
    "report.table_files": "storage.table_files",
    "report.verifying": "report.integrity.verifying",
    "report.views": "views",
    "report.views.compare": "tools.compare.views",
    "report.views.corrections": "corrections.views",
    "report.views.monitor": "tools.monitor.views",
    "report.views.paradigms": "paradigms.views",
    "report.views.plan": "tools.plan.views",
    "report.views.probe": "tools.probe.views",
    "threads": "parallel",
    "web": "tools.web",
}


def _new_paths(old: str) -> list[str]:
    inner = old.removeprefix(f"{PACKAGE}.")
    parent, _, name = inner.rpartition(".")
    if inner != old and inner in MOVED:
        moved = MOVED[inner]
        return [f"{PACKAGE}.{new}" for new in ([moved] if isinstance(moved, str) else moved)]
    if inner != old and isinstance(MOVED.get(parent), str):
        package = importlib.import_module(f"{PACKAGE}.{MOVED[parent]}")
        if hasattr(package, "__path__") and find_spec(new := f"{package.__name__}.{name}"):
            return [new]
    return []


class _Aliases(MetaPathFinder, Loader):
    """Makes each old path a module that looks its names up in the new ones, so that nothing is loaded twice."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        new = _new_paths(name)
        return ModuleSpec(name, self, loader_state=new, is_package=True) if new else None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        targets = [importlib.import_module(new) for new in module.__spec__.loader_state]

        def look_up(name: str) -> Any:
            for target in targets:
                if hasattr(target, name):
                    return getattr(target, name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        def names() -> list[str]:
            return [name for target in targets for name in dir(target)]

        vars(module).update(__getattr__=look_up, __dir__=names)


def install() -> None:
    """Let the old paths be imported."""
    sys.meta_path.append(_Aliases())
