"""Bytes in any usual encoding -> blocks of whole lines in UTF-8."""

import codecs
import re
from collections.abc import Iterable, Iterator

from rarefind.errors import RarefindError
from rarefind.io.sources import Source
from rarefind.limits import MAX_ROW_BYTES
from rarefind.notes import Note

BLOCK_BYTES = 1 << 23
HEAD_BYTES = 1 << 18


class TextFile:
    def __init__(self, source: Source) -> None:
        self.notes: dict[str, Note] = {}
        self._source = source
        self._encoding = source.encoding
        try:
            "".encode(self._encoding or "utf-8")
        except LookupError as error:
            raise RarefindError(f"There is no encoding {self._encoding!r}. Name one such as cp1252 or gbk.") from error
        # UTF-16 shows at once, by its zero bytes. A code page shows only at its first accent, however far down.
        start = source.start(HEAD_BYTES)
        if not self._encoding and (start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:40]):
            self._encoding = self._detect(start)

    @property
    def hint(self) -> str:
        """For a message about a missing column, whose name a wrong guess may have garbled."""
        guess = self.notes.get("encoding")
        return (
            f"Its encoding was guessed as {guess.values['name']}. If that is wrong, give --encoding." if guess else ""
        )

    def blocks(self, size: int) -> Iterator[bytes]:
        chunks: Iterable[bytes] = self._source.chunks(size)
        if self._encoding:
            chunks = self._transcoded(chunks, self._encoding)
        for number, block in enumerate(self._whole_lines(chunks)):
            block = block if number else block.removeprefix(codecs.BOM_UTF8)
            try:
                block.isascii() or block.decode()
            except UnicodeDecodeError:
                block = self._utf8(block.decode(self._code_page(block), "replace"))
            yield block

    def _transcoded(self, chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
        try:
            yield from map(self._utf8, codecs.iterdecode(chunks, encoding, "replace"))
        except UnicodeError as error:
            raise RarefindError(f"{self._source.name} is not in the encoding {encoding}: {error}.") from error

    def _whole_lines(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        rest = b""
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join([rest, memoryview(chunk)[:end]])
            rest = chunk[end:] if end else rest + chunk
            if len(rest) > MAX_ROW_BYTES:
                raise RarefindError(f"{self._source.name} has a line over the limit of {MAX_ROW_BYTES // 10**6} MB.")
        if rest:
            yield rest

    def _utf8(self, text: str) -> bytes:
        if "\ufffd" in text:
            self.notes["invalid-bytes"] = Note("invalid-bytes", mark="\ufffd")
        return text.encode(errors="replace")

    def _code_page(self, block: bytes) -> str:
        if "encoding" in self.notes:
            return self.notes["encoding"].values["name"]
        text = block.decode(errors="replace")
        if len(text) - len(text.encode("ascii", "ignore")) > 5 * text.count("\ufffd"):
            return "utf-8"  # With a cut-off character here and there.
        # Only the cells with accents are evidence, and each only once.
        cells = dict.fromkeys(re.split(rb"[\n,;\t]", block))
        return self._detect(b" ".join(cell for cell in cells if not cell.isascii()))

    def _detect(self, sample: bytes) -> str:
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        if not (name := chardet.detect(sample, encoding_era=era, prefer_superset=True, compat_names=False)["encoding"]):
            raise RarefindError(f"{self._source.name} is not a table in a known format, or needs --encoding.")
        self.notes["encoding"] = Note("encoding", name=name)
        return name
