"""The one exception that stands for a problem the user can fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class RarefindError(ValueError):
    """Bad input or settings. The message names the cause; the command line prints it with no traceback."""


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence to follow "no such name": the nearest choice, or else the first few."""
    folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    listed = [repr(choice) for choice in folded.values()]
    return f"The choices are {', '.join(listed[:12])}{', ...' if len(listed) > 12 else ''}."


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional part, to say how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RarefindError(
            f'This needs {error.name}, from the {extra!r} extra. In a clone of rarefind, run: pip install ".[{extra}]"'
        ) from error
