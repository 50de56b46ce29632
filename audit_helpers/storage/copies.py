"""Local copies of a command's remote inputs, so that each is fetched once and a kernel needs no credentials."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from audit_helpers.errors import InputError
from audit_helpers.settings import Settings
from audit_helpers.storage.addresses import Address, Place, place
from audit_helpers.storage.config import resolve_settings
from audit_helpers.storage.log_folders import logs_in
from audit_helpers.storage.whole_files import temporary_folder


@dataclass
class Copies:
    """Copies are laid out as in their store, so one file has one path however it was reached."""

    root: Path
    stands_for: dict[Path, str] = field(default_factory=dict)
    """Each local folder or file, and what the user knows it as."""
    _stores: dict[str, Path] = field(default_factory=dict)
    _fetched: set[Path] = field(default_factory=set)

    def path_for(self, address: Address) -> Path:
        shown = str(address)
        host, *parts = [part for part in shown.partition("://")[2].split("/") if part] or ["."]
        store = f"{address.scheme}://{host}"
        # The query may be all that tells two files apart.
        folder = self._stores.setdefault(store + address.query, self.root / f"{len(self._stores)}.store")
        top = folder / host.replace(":", "_")
        path = top.joinpath(*parts)
        if ".." in path.parts or not path.is_relative_to(top):
            raise InputError(f'{shown}: an address cannot hold "..". Give it in full.')
        self.stands_for[top] = store
        return path

    def fetch(self, given: Place) -> Path:
        """A file, or the logs of a folder. A path is returned as it is."""
        if isinstance(given, Path):
            return given
        path = self.path_for(given)
        if path in self._fetched:
            return path
        is_folder = given.is_dir()
        for file in logs_in(given) if is_folder else [given]:
            if isinstance(file, Address) and (copy := self.path_for(file)) not in self._fetched:
                file.download(copy)
                self._fetched.add(copy)
        if is_folder:
            path.mkdir(parents=True, exist_ok=True)
            self._fetched.add(path)
        return path

    def localise(self, parameters: Mapping[str, object]) -> dict[str, object]:
        """`parameters` with a copy for each address, also for those that their `config` names."""

        def local(value: object) -> object:
            if isinstance(value, list | tuple):
                return [local(item) for item in value]
            return self.fetch(value) if isinstance(value, Address) else value

        named = configured_files(parameters)
        copies = {role: str(self.fetch(file)) for role, file in named.items() if isinstance(file, Address)}
        localised = {name: local(value) for name, value in parameters.items()}
        for name in {role.partition(".")[0] for role in copies}:
            localised[name] = getattr(_configured(parameters).with_files(copies), name)
        return localised

    def address_of(self, path: Path) -> str | None:
        """Where a copy came from, without credentials. None for any other path."""
        for local, known_as in self.stands_for.items():
            if path.is_relative_to(local):
                return "/".join([known_as, *path.relative_to(local).parts])
        return None


def _configured(parameters: Mapping[str, object]) -> Settings:
    config = parameters.get("config")
    return resolve_settings(config) if isinstance(config, Place) else Settings()


def configured_files(parameters: Mapping[str, object]) -> dict[str, Place]:
    """The files that `config` names and no parameter overrides, by role."""
    files = _configured(parameters).files()
    return {role: place(file) for role, file in files.items() if not parameters.get(role)}


@contextmanager
def local_copies() -> Iterator[Copies]:
    """The copies go at the end. Until then, an InputError that names one names its address instead."""
    with temporary_folder() as folder:
        copies = Copies(folder)
        try:
            yield copies
        except InputError as error:
            for local, known_as in copies.stands_for.items():
                error.args = (str(error).replace(str(local), known_as),)
            raise
