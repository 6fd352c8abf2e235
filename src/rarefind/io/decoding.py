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

# In order of preference where the bytes fit several equally well.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252", "cp1251", "cp1250", "cp932", "gb18030"]
_ENCODINGS += ["cp949", "cp950", "cp1254", "cp1253", "cp1255", "cp1256", "cp1257", "euc_jp", "koi8_r"]


class TextFile:
    def __init__(self, source: Source) -> None:
        self._source = source
        start = source.start(HEAD_BYTES)
        # UTF-16 shows at once, by its zero bytes. A code page shows only at its first accent, however far down.
        self._wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in start[:40]
        self._encoding = self._detect(start) if self._wide else None
        self._damaged = False

    @property
    def notes(self) -> dict[str, Note]:
        notes = [Note("encoding", name=self._encoding.replace("_", "-"))] if self._encoding else []
        return {note.code: note for note in notes + [Note("invalid-bytes", mark="\ufffd")] * self._damaged}

    def blocks(self, size: int) -> Iterator[bytes]:
        chunks: Iterable[bytes] = self._source.chunks(size)
        if self._wide:
            chunks = (text.encode() for text in codecs.iterdecode(chunks, str(self._encoding), "replace"))
        for number, block in enumerate(self._whole_lines(chunks)):
            block = block if number else block.removeprefix(codecs.BOM_UTF8)
            yield block if self._wide or block.isascii() else self._as_utf8(block)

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

    def _as_utf8(self, block: bytes) -> bytes:
        try:
            text = block.decode(self._encoding or "utf_8")
        except UnicodeDecodeError:
            if self._encoding is None:
                self._encoding = self._detect(
                    b"\n".join(re.findall(rb"[^\n\x80-\xff]{0,60}[\x80-\xff].{0,500}", block)[:500])
                )
            text = block.decode(self._encoding, "replace")
            self._damaged |= "\ufffd" in text
        return text.encode() if self._encoding else block

    def _detect(self, sample: bytes) -> str:
        from charset_normalizer import from_bytes

        # UTF-8 with a cut-off character here and there is still UTF-8.
        text = sample.decode(errors="replace")
        if not self._wide and len(text) - len(text.encode("ascii", "ignore")) > 5 * text.count("\ufffd"):
            return "utf_8"

        allowed = [name for name in _ENCODINGS if name.startswith(("utf_16", "utf_32")) == self._wide]
        matches = from_bytes(
            sample, cp_isolation=allowed, preemptive_behaviour=False, threshold=0.2 if self._wide else 1
        )
        if (best := matches.best()) is None:
            raise RarefindError(f"{self._source.name} is not a table in a known format, or its encoding is unusual.")
        level = [
            match for match in matches if match.chaos < best.chaos + 0.1 and match.coherence > best.coherence - 0.02
        ]
        return min((name for match in level for name in match.could_be_from_charset), key=_ENCODINGS.index)
