"""The words of a text, as a reader would point to them."""

import re

_HAN, _HIRAGANA, _KATAKANA = "\u3005\u3400-\u9fff", "\u3041-\u309f", "\u30a1-\u30fa\u30fc\uff66-\uff9f"
# `\w` leaves out combining marks, which would cut the words of Indic scripts and of Thai apart.
_LETTER = f"(?:[^\\W{_HAN}{_HIRAGANA}{_KATAKANA}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0eff])"
# Japanese has no spaces, but a change of script is nearly always a change of word.
WORD = re.compile(
    f"{_LETTER}+(?:['’]{_LETTER}+)*|[{_HAN}]{{1,4}}|[{_HIRAGANA}]+|[{_KATAKANA}]+|[\u2600-\u27bf\U0001f300-\U0001faff]"
)


def words_of(text: str) -> dict[str, str]:
    """Each distinct word in lower case, with a spelling that the text has for it."""
    return {word.lower(): word for word in WORD.findall(text)}


def without_word(text: str, word: str) -> str:
    return " ".join(WORD.sub(lambda found: "" if found[0].lower() == word else found[0], text).split())
