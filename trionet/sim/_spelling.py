"""Help with a misspelled name."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggest(word: str, choices: Iterable[str], *, listing: bool = True) -> str:
    """A sentence, after a space, that offers the nearest of `choices`, or else lists a few."""
    choices = list(choices)
    if close := get_close_matches(word.lower()[:100], choices, n=1):
        return f" Did you mean {close[0]!r}?"
    if listing and 0 < len(choices) <= 25:
        return f" Choose from: {', '.join(choices)}."
    return ""
