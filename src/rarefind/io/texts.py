"""Texts that come in no table: fastText's lines, and a folder of files for each class."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from rarefind.io.decoding import BLOCK_BYTES, TextFile
from rarefind.io.part import Part
from rarefind.io.sources import Source
from rarefind.io.values import valid_text

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


class _TextsPart(Part):
    @abstractmethod
    def _rows(self) -> Iterator[dict[str, str]]: ...

    def _read(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        found = self._rows()
        while rows := list(islice(found, 5_000)):
            yield pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String))


class FastTextPart(_TextsPart):
    def __init__(self, source: Source) -> None:
        super().__init__(source.name, ["label", "text"])
        self.hint = "It was read as fastText lines, whose columns are 'label' and 'text'."
        self.source, self._text = source, TextFile(source)

    def _rows(self) -> Iterator[dict[str, str]]:
        for block in self._text.blocks(BLOCK_BYTES):
            for line in map(bytes.decode, filter(bytes.strip, block.splitlines())):
                yield {"label": " ".join(FASTTEXT_LABEL.findall(line)), "text": FASTTEXT_LABEL.sub("", line).strip()}
        self.reading.notes |= self._text.notes


class TextFolderPart(_TextsPart):
    """A row for each file, labelled by the folder that it lies in."""

    def __init__(self, name: str, sources: Sequence[Source], expect: Sequence[str]) -> None:
        labelled = [source for source in sources if source.folders]
        # A file's path gives its label away, so it is a column only for a model that is already trained.
        super().__init__(name, ["text"] + ["label"] * bool(labelled) + ["file"] * ("text" in expect))
        self.hint = "It was read as a folder of texts, in which each file's folder is its 'label'."
        self._files = labelled or sources

    def _rows(self) -> Iterator[dict[str, str]]:
        for source in self._files:
            file = TextFile(source)
            text = b"".join(file.blocks(BLOCK_BYTES)).decode()
            self.reading.notes |= file.notes
            yield {"text": text.strip(), "label": "".join(source.folders[-1:]), "file": valid_text(source.name)}
