"""Inputs and outputs at fsspec addresses, such as s3://bucket/key. All work is done on local copies."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias
from urllib.parse import unquote

from audit_helpers.errors import InputError, install_hint

if TYPE_CHECKING:
    from upath import UPath

# A scheme has two letters or more, so C://x is a path.
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+"
_EXTRAS = {"s3": "s3", "s3a": "s3", "az": "azure", "abfs": "azure", "abfss": "azure"}
_QUERY = re.compile(r"\?[^?/]*=.*", re.DOTALL)
_WEB = ("http", "https")
_DENIED = re.compile(r"credential|auth|denied|forbidden|account_name|\b40[13]\b", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    """A universal-pathlib path that hides its password and signed query, as text and in every error."""

    url: str = field(repr=False)

    def __str__(self) -> str:
        scheme, _, rest = self.url.removesuffix(self.query).partition("://")
        # In Azure, container@account names no secret. A password may itself hold a slash.
        login = r"[^/@?]*:[^@?]*@" if _EXTRAS.get(scheme) == "azure" else r"[^/?]*@|[^/@?]*:(?!\d+/)[^@?]*@"
        return f"{scheme}://{re.sub(f'^(?:{login})', '', rest)}".rstrip("/")

    def __truediv__(self, relative: str) -> "Address":
        """A query is kept, since it may be the signature that opens the whole folder."""
        scheme, _, path = self.url.removesuffix(self.query).partition("://")
        return Address(f"{scheme}://{posixpath.normpath(posixpath.join(path, relative))}{self.query}")

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def query(self) -> str:
        return found[0] if (found := _QUERY.search(self.url)) else ""

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return posixpath.splitext(self.name)[1]

    @property
    def parent(self) -> "Address":
        return self / ".."

    def exists(self) -> bool:
        return bool(self._info())

    def is_file(self) -> bool:
        return self._info().get("type") == "file"

    def is_dir(self) -> bool:
        return self.scheme not in _WEB and self._info().get("type") == "directory"

    def stamp(self) -> str:
        """Differs once the file has been written again."""
        return repr(self._info())

    def files(self) -> list[str]:
        """The files at any depth in this folder, relative to it."""
        with self._path("read") as folder:
            found = (file for file in folder.fs.find(folder.path) if not file.endswith("/"))
            return sorted(posixpath.relpath(f"/{file}", f"/{folder.path}") for file in found)

    def iterdir(self) -> list["Address"]:
        with self._path("read") as folder:
            return [self / child.name for child in folder.iterdir()] if self.is_dir() else []

    @contextmanager
    def open(self, mode: Literal["rb"] = "rb") -> Iterator[IO[bytes]]:
        # Over HTTP a block size of 0 streams, where any other needs a server that serves ranges.
        options: dict[str, Any] = {"block_size": 0} if self.scheme in _WEB else {}
        with self._path("read") as path, path.open(mode, **options) as file:
            yield file

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    def download(self, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with self.open() as file, target.open("wb") as copy:
            shutil.copyfileobj(file, copy)

    def upload(self, source: Path) -> None:
        with self._path("written") as path:
            path.fs.put_file(str(source), path.path)

    def copy_to(self, target: "Address") -> None:
        """Within the store, so no bytes pass through this machine."""
        with target._path("written") as path:
            path.fs.cp_file(path.with_segments(self.url).path, path.path)

    def unlink(self) -> None:
        with self._path("removed") as path:
            # UPath.unlink takes the path for a pattern, so in run[1] it would remove a file of run1.
            path.fs.rm_file(path.path)

    def remove_folder(self) -> None:
        """As far as the store allows."""
        with suppress(InputError):
            for name in self.files():
                (self / name).unlink()

    def _info(self) -> dict[str, object]:
        with self._path("read") as path:
            try:
                return path.fs.info(path.path)
            except FileNotFoundError as error:
                if self._real_cause(error) is not error:
                    raise
                return {}

    def _real_cause(self, error: BaseException) -> BaseException:
        """Over HTTP, fsspec calls any failure a missing file."""
        cause = error.__cause__ if self.scheme in _WEB and isinstance(error, FileNotFoundError) else None
        return cause if cause and getattr(cause, "status", None) != 404 else error

    @contextmanager
    def _path(self, doing: str) -> Iterator["UPath"]:
        try:
            from upath import UPath

            path = UPath(self.url)
            path.fs.invalidate_cache()
            yield path
        except InputError:
            raise
        except Exception as error:  # Each store's library has its own kinds.
            cause = f"cannot be {doing}: {self._explain(self._real_cause(error))}"
            raise InputError(cause, file=str(self), code="store_failed") from None

    def _explain(self, error: BaseException) -> str:
        """Never in the library's own words, which may quote the address with its signature."""
        kind = type(error).__name__
        if isinstance(error, ImportError):
            if extra := _EXTRAS.get(self.scheme):
                return f"{self.scheme}:// needs another package. {install_hint(extra)}"
            needed = f"universal-pathlib 'fsspec[{self.scheme.replace('https', 'http')}]'"
            return f"{self.scheme}:// needs another package. Run: pip install {needed}"
        if isinstance(error, ValueError) and "Unsupported filesystem" in str(error):
            return f"{self.scheme}:// is no known kind of address. Use s3://, az:// or a path."
        if isinstance(error, FileNotFoundError):
            return "no such bucket or file. Check the address."
        if isinstance(error, ConnectionError | TimeoutError) or re.search("Connect|Timeout|Request", kind):
            return "the store does not answer. Check the network and the endpoint (for S3, AWS_ENDPOINT_URL)."
        if isinstance(error, PermissionError) or _DENIED.search(f"{kind} {str(error).partition('://')[0]}"):
            return "access is denied. Check the credentials in your environment, and what they allow."
        if isinstance(error, OSError) and error.errno and error.strerror:
            return f"{os.strerror(error.errno)}. Check the address, and the room in the temporary folder."
        return f"the store's library raised {kind}. Check the address and your credentials."


Place: TypeAlias = Path | Address


def place(given: "str | float | os.PathLike[str] | Address") -> Place:
    """What a user named: an address, or else a path. A file:// address is a path."""
    if isinstance(given, Address):
        return given
    if isinstance(given, int | float):
        raise InputError(
            f"The path {given} was given as a number, so it may have lost digits: papermill's -p reads 2025.10 as "
            "2025.1, and 007 as 7.",
            "Give it as text: with -r in place of -p, in quotes, or with ./ before it.",
            code="number_as_path",
        )
    text = os.fspath(given)
    if isinstance(given, PurePath) and given.parts[1:] and re.fullmatch(f"{_SCHEME}:", given.parts[0]):
        # Path("s3://bucket/key") has lost a slash.
        scheme, *parts = given.parts
        if not os.path.lexists(scheme):
            text = ("file:///" if scheme == "file:" else f"{scheme}//") + "/".join(parts)
    if not re.match(f"{_SCHEME}://", text):
        return Path(os.path.expanduser(text))
    scheme, _, rest = text.partition("://")
    if scheme.lower() != "file":
        return Address(f"{scheme.lower()}://{rest}")
    path = re.sub(r"^/(?=[A-Za-z]:)", "", rest.removeprefix("localhost"))
    return Path(path if os.path.lexists(path) else unquote(path))


def resolved(where: Place) -> Place:
    return where.resolve() if isinstance(where, Path) else where


def with_secrets(where: Place) -> str:
    """As a setting holds it. `str` gives what may be shown."""
    return where.url if isinstance(where, Address) else str(where)


def is_among(path: Place, files: Iterable[Place]) -> bool:
    """Whether it is one of these files, or will be once its folders exist, as with new/../log.csv."""
    if isinstance(path, Address):
        return any(posixpath.normpath(str(path)) == posixpath.normpath(str(file)) for file in files)
    real = os.path.realpath(path)
    local = [os.path.realpath(file) for file in files if isinstance(file, Path)]
    existing = filter(os.path.exists, local)
    return os.path.exists(real) and any(os.path.samefile(real, file) for file in existing)


def is_inside(inner: Place, folder: Place) -> bool:
    """Whether `inner` is `folder`, or anywhere below it."""
    if isinstance(inner, Path) and isinstance(folder, Path):
        return inner.resolve().is_relative_to(folder.resolve())
    return f"{inner}/".startswith(f"{folder}/")
