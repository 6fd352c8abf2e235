"""From what the user named (a file, archive, folder, glob or pipe) to streams of bytes."""

import atexit
import glob
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from lzma import LZMAError
from pathlib import Path, PurePath
from typing import IO

from rarefind.errors import RarefindError, did_you_mean
from rarefind.limits import FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO

_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}
_TABLE_NAME = re.compile(r"\.(csv|tsv|parquet|pq|jsonl|ndjson|xls[xmb]?|ods)(\.(gz|bz2|xz))?$", re.IGNORECASE)
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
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
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    if archive.getinfo(self.member).flag_bits & 1:
                        raise RarefindError(f"{self.name} needs a password. Unpack it first.")
                    stream = stack.enter_context(archive.open(self.member))
                start = stream.read(8)
                stream.seek(0)
                for magic, module in _COMPRESSORS.items():
                    if start.startswith(magic):
                        stream = stack.enter_context(import_module(module).open(stream))
                yield stream
        except (OSError, EOFError, NotImplementedError, zipfile.BadZipFile, zlib.error, LZMAError) as error:
            raise RarefindError(f"Cannot read {self.name}: {getattr(error, 'strerror', None) or error}.") from error

    def chunks(self, size: int) -> Iterator[bytes]:
        with self.open() as stream:
            while chunk := stream.read(size):
                self.check_unpacked(stream.tell())
                yield chunk

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def whole(self) -> Path | bytes:
        """For formats that need to seek: the path, or if the file is packed, its bytes."""
        with self.path.open("rb") as file:
            packed = self.member or file.read(8).startswith(tuple(_COMPRESSORS))
        return b"".join(self.chunks(1 << 24)) if packed else self.path

    def check_unpacked(self, size: int) -> None:
        if size > FREE_UNPACKED_BYTES and size > MAX_UNPACK_RATIO * self.path.stat().st_size:
            raise RarefindError(
                f"{self.name} unpacks to over {MAX_UNPACK_RATIO} times its size, which is the limit. "
                "If it really is a table, unpack it first."
            )


def find_sources(name: str) -> tuple[list[Source], list[str]]:
    """The tables under this name, in order, and the names of other files that lie among them."""
    if name == "-":
        return _unzipped(Source("standard input", _spooled(sys.stdin.buffer)))
    path = Path(name).expanduser()
    try:
        if path.is_file():
            return _unzipped(Source(name, path.absolute()))
        if path.is_dir():
            files = {str(file.relative_to(path)): file for file in path.rglob("*") if file.is_file()}
            tables, others = _tables_among(list(files), name)
            return [Source(str(files[n]), files[n].absolute(), folders=PurePath(n).parts[:-1]) for n in tables], others
        if path.exists():
            with path.open("rb") as pipe:
                return _unzipped(Source(name, _spooled(pipe)))
        matches = [match for match in glob.glob(str(path), recursive=True) if Path(match).is_file()]  # noqa: PTH207
        nearby = [file.name for file in path.parent.glob("*")] if not matches else []
    except OSError as error:
        raise RarefindError(f"Cannot read {name}: {error.strerror or error}.") from error
    if not matches:
        hint = did_you_mean(path.name, nearby)
        raise RarefindError(f"There is no file {name}." + (f" {hint}" if hint.endswith("?") else ""))
    found = [_unzipped(Source(match, Path(match).absolute())) for match in sorted(matches, key=_natural)]
    return [source for sources, _ in found for source in sources], [other for _, others in found for other in others]


def _unzipped(source: Source) -> tuple[list[Source], list[str]]:
    if source.start(4) != b"PK\x03\x04" or not isinstance(source.whole(), Path):
        return [source], []
    with source.open() as stream, zipfile.ZipFile(stream) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist() if not member.is_dir()}
    source.check_unpacked(sum(sizes.values()))
    if _WORKBOOK_MEMBERS & sizes.keys():
        return [source], []
    tables, others = _tables_among(list(sizes), source.name)
    return [Source(f"{source.name}/{member}", source.path, member) for member in tables], others


def _tables_among(names: list[str], where: str) -> tuple[list[str], list[str]]:
    # Dots, underscores and ~$ begin the side files of macOS, Spark and Excel.
    visible = [name for name in names if not any(step.startswith((".", "_", "~$")) for step in PurePath(name).parts)]
    tables = set(filter(_TABLE_NAME.search, visible)) or set(visible)
    if not tables:
        raise RarefindError(f"{where} holds no files to read.")
    return sorted(tables, key=_natural), sorted(set(visible) - tables)


def _natural(name: str) -> str:
    """A sort key that puts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _spooled(stream: IO[bytes]) -> Path:
    """A pipe can be read only once, and a table must be readable again."""
    with tempfile.NamedTemporaryFile(prefix="rarefind-", delete=False) as file:
        path = Path(file.name)
        atexit.register(path.unlink, missing_ok=True)
        shutil.copyfileobj(stream, file)
    return path
