"""Where the notebooks and data files that ship with the package are."""

from pathlib import Path


def notebooks_folder() -> Path:
    """The folder of the standard notebook series."""
    return _root() / "notebooks"


def data_file(name: str) -> Path:
    """A file of the project's `data` folder, such as `demo_log.parquet`."""
    return _root() / "data" / name


def bank_file() -> Path:
    """The sentinels that ship with the package."""
    return Path(__file__).resolve().parent / "tools" / "plan" / "bank.toml"


def _root() -> Path:
    # A wheel holds both folders inside the package; in a checkout they stand beside it.
    package = Path(__file__).resolve().parent
    in_wheel = package / "bundled_files"
    return in_wheel if in_wheel.is_dir() else package.parent
