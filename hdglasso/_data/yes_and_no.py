"""Which of two words means yes."""

import re
from collections.abc import Sequence
from typing import Any

YES = {"yes", "y", "true", "t", "checked", "selected", "present", "positive", "pos", "on", "agree", "correct", "right"}
YES |= {"yea", "aye", "high", "up", "ja", "oui", "si", "sí", "sì", "sim"}
NO = {"no", "n", "false", "f", "unchecked", "unselected", "absent", "negative", "neg", "off", "disagree", "incorrect"}
NO |= {"wrong", "nay", "low", "down", "nein", "nee", "non", "não"}
ABSENCES = {"no", "none", "never", "absent"}  # which say so beside any other word
NEGATION = r"(not|non|no|un|in|dis)[\s_-]*"
LEADING_CODE = re.compile(r"\(?\d+\s*[.):=-]?\s+(?=\S)")  # as in "1. Yes"


def _meaning(level: object) -> str:
    return LEADING_CODE.sub("", str(level).strip().casefold(), count=1)


def _denies(word: str, other: str) -> bool:
    if re.fullmatch(NEGATION + re.escape(other), word):
        return True
    return (word in NO and other in YES) or (word in ABSENCES and other not in NO | ABSENCES)


def no_then_yes(levels: Sequence[Any]) -> list[Any] | None:
    """Two levels of text in the order 0, 1, if their words tell it."""
    first, second = levels
    words = _meaning(first), _meaning(second)
    try:
        return [first, second] if float(words[0]) < float(words[1]) else [second, first]
    except ValueError:
        pass
    if _denies(*words):
        return [first, second]
    return [second, first] if _denies(*words[::-1]) else None


def needs_an_order(untold: Sequence[Sequence[Any]], p: int) -> bool:
    """Whether these pairs of levels matter. If all p variables have one pair, either order gives the same graph."""
    return bool(untold) and (len(untold) < p or len(set(map(tuple, untold))) > 1)
