"""From what the user named (a file, archive, folder, glob or pipe) to streams of bytes."""

import atexit
import glob
import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import lru_cache
from importlib import import_module
from itertools import takewhile
from lzma import LZMAError
from pathlib import Path, PurePath
from typing import IO

from rarefind.errors import RarefindError, did_you_mean
from rarefind.limits import FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO

_COMPRESSORS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY|\x17rE)": "bz2", rb"\xfd7zXZ": "lzma"}
TABLE_NAME = re.compile(r"\.(csv|tsv|parquet|pq|jsonl|ndjson|xls[xmb]?|ods)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_LOG = re.compile(
    r"(?P<Delta>\b_delta_log\b)|(?P<Hudi>\.hoodie\b)|(?P<Iceberg>\bmetadata.(v|\d+-).*\.metadata\.json$)"
)


class EmptyFileError(RarefindError):
    """No rows are here. Among other parts, such a file is passed over."""


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    size: int  # When the file was found. Rows that are added later are not read, so that every pass sees the same.
    member: str | None = None  # Within a zip archive.
    folders: tuple[str, ...] = ()  # Those between the folder that was named and this file.
    encoding: str | None = None  # As the user named it.

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member:
                    archive = _archive(self.path, self.path.stat().st_mtime_ns, self.size)
                    if archive.getinfo(self.member).flag_bits & 1:
                        raise RarefindError(f"{self.name} needs a password. Unpack it first.")
                    stream = stack.enter_context(archive.open(self.member))
                if module := _compressor(stream):
                    stream = stack.enter_context(import_module(module).open(stream))
                yield stream
        except (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, LZMAError) as error:
            raise RarefindError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error

    def chunks(self, size: int) -> Iterator[bytes]:
        with self.open() as stream:
            packed = not isinstance(stream, io.BufferedReader)
            self._check_unchanged(may_grow=not packed)
            while chunk := stream.read(size if packed else min(size, self.size - stream.tell())):
                self.check_unpacked(stream.tell())
                yield chunk

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> Path | bytes:
        """For formats that need to seek: the path, or if the file is packed, its bytes."""
        self._check_unchanged(may_grow=False)
        return b"".join(self.chunks(1 << 24)) if self._is_packed() else self.path

    def check_unpacked(self, size: int) -> None:
        if size > FREE_UNPACKED_BYTES and size > MAX_UNPACK_RATIO * self.size:
            raise RarefindError(
                f"{self.name} unpacks to over {MAX_UNPACK_RATIO} times its size, which is the limit. "
                "If it really is a table, unpack it first."
            )

    def _is_packed(self) -> bool:
        with self.path.open("rb") as file:
            return bool(self.member or _compressor(file))

    def _check_unchanged(self, may_grow: bool) -> None:
        size = self.path.stat().st_size
        if size < self.size or size > self.size and not may_grow:
            raise RarefindError(f"{self.name} changed while it was being read. Read a copy of it.")


def find_sources(name: str) -> tuple[list[Source], list[str]]:
    """The tables under this name, in order, and the names of other files that lie among them."""
    path = Path(name).expanduser()
    try:
        if name == "-":
            return _unzipped(_source(_spooled(sys.stdin.buffer), "standard input"))
        if path.is_file():
            return _unzipped(_source(path, name))
        # Part of a versioned table may be named, by a pattern or a partition's folder, and the log then lies above.
        _refuse_versioned([log for above in path.absolute().parents if (log := above / "_delta_log").exists()], name)
        if path.is_dir():
            files = {str(file.relative_to(path)): file for file in path.rglob("*") if file.is_file()}
            tables, others = _tables_among(list(files), name)
            return [_source(files[table], folders=PurePath(table).parts[:-1]) for table in tables], others
        if path.exists():
            with path.open("rb") as pipe:
                return _unzipped(_source(_spooled(pipe), name))
        names = sorted(glob.glob(str(path), recursive=True), key=_natural)  # noqa: PTH207
        if not (matches := [match for match in map(Path, names) if match.is_file()]):
            hint = did_you_mean(path.name, [file.name for file in path.parent.glob("*")])
            raise RarefindError(f"There is no file {name}." + (f" {hint}" if hint.endswith("?") else ""))
        # Of a match's folders, those count that the pattern left open, and those that name a partition.
        fixed = len(list(takewhile(lambda step: glob.escape(step) == step and "=" not in step, path.parts)))
        found = [_unzipped(_source(match, folders=match.parts[fixed:-1])) for match in matches]
    except OSError as error:
        raise RarefindError(f"Cannot read {name}: {error.strerror or error}.") from error
    return [source for sources, _ in found for source in sources], [other for _, others in found for other in others]


def is_input(output: str | os.PathLike[str], name: str | os.PathLike[str]) -> bool:
    """Whether writing `output` would replace a file that `find_sources(name)` reads, or add one to them."""
    output, path = Path(output), Path(name).expanduser()
    if os.fspath(name) == "-":
        with suppress(OSError):  # Standard input may be no file at all.
            return output.is_file() and os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()))
        return False
    if path.exists() and not path.is_dir():
        return output.is_file() and output.samefile(path)
    if path.is_dir() and not output.exists() and not output.resolve().is_relative_to(path.resolve()):
        return False
    files = [source.path for source in find_sources(os.fspath(name))[0]]
    if output.is_file() and any(map(output.samefile, files)):
        return True
    if path.is_dir():
        is_read = bool(TABLE_NAME.search(output.name)) or not TABLE_NAME.search(files[0].name)
        return is_read and output.resolve().is_relative_to(path.resolve())
    folders = map(Path, glob.glob(f"{path.parent}{os.sep}", recursive=True))  # noqa: PTH207
    return fnmatch(output.name, path.name) and output.parent.resolve() in map(Path.resolve, folders)


def _source(path: Path, name: str = "", folders: tuple[str, ...] = ()) -> Source:
    return Source(name or str(path), path.absolute(), path.stat().st_size, folders=folders)


def _refuse_versioned(paths: Iterable[object], where: str) -> None:
    """Such a table keeps the files of rows that were deleted or updated, and only its log says which they are."""
    for path in paths:
        if found := _TABLE_LOG.search(str(path)):
            raise RarefindError(
                f"{where} is a versioned table ({found.lastgroup}), whose files still hold removed rows. "
                "Export its current rows as Parquet, as polars.scan_delta(FOLDER).sink_parquet(FILE) does for Delta."
            )


@lru_cache(maxsize=1)
def _archive(path: Path, *version: int) -> zipfile.ZipFile:
    """Kept open, since an archive of many small files would otherwise list them all again for each."""
    return zipfile.ZipFile(path)


def _compressor(stream: IO[bytes]) -> str | None:
    start = stream.read(8)
    stream.seek(0)
    return next((module for magic, module in _COMPRESSORS.items() if re.match(magic, start)), None)


def _unzipped(source: Source) -> tuple[list[Source], list[str]]:
    if source.start(4) != b"PK\x03\x04" or not isinstance(source.whole(), Path):
        return [source], []
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}
    source.check_unpacked(sum(sizes.values()))
    if _WORKBOOK_MEMBERS & sizes.keys():
        return [source], []
    tables, others = _tables_among(list(sizes), source.name)
    return [
        replace(
            source, name=f"{source.name}/{member}", member=member, folders=source.folders + PurePath(member).parts[:-1]
        )
        for member in tables
    ], others


def _tables_among(names: list[str], where: str) -> tuple[list[str], list[str]]:
    _refuse_versioned(names, where)
    # Dots, underscores and ~$ begin the side files of macOS, Spark and Excel.
    visible = [name for name in names if not any(step.startswith((".", "_", "~$")) for step in PurePath(name).parts)]
    tables = set(filter(TABLE_NAME.search, visible)) or set(visible)
    if not tables:
        raise RarefindError(f"{where} holds no files to read.")
    return sorted(tables, key=_natural), sorted(set(visible) - tables)


def _natural(name: str) -> str:
    """A sort key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _spooled(stream: IO[bytes]) -> Path:
    """A pipe can be read only once, and a table must be readable again."""
    try:
        with tempfile.NamedTemporaryFile(prefix="rarefind-", delete=False) as file:
            atexit.register(Path(file.name).unlink, missing_ok=True)
            shutil.copyfileobj(stream, file)
    except OSError as error:
        raise RarefindError(
            f"Cannot copy the piped data to the temporary folder: {error.strerror}. Name a file, or set TMPDIR."
        ) from error
    return Path(file.name)
