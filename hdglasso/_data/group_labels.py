"""Labels that would make a group of their own by mistake."""

import unicodedata
from collections.abc import Hashable, Iterable, Sequence

NEGATIVE_CODES = {-digit * ones for digit in (7, 8, 9) for ones in (1, 11, 111, 1111, 11111)} | {-97, -98, -997, -998}
HIGH_CODES = {98, 99, 998, 999, 9998, 9999}


def as_number(label: object) -> float | None:
    try:
        return float(label)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None


def evenly_spaced(label: str) -> str:
    """Without the differences of spacing and encoding, which a reader does not see."""
    return " ".join(unicodedata.normalize("NFKC", label).split())


def plain_spelling(label: str) -> str:
    """Without the differences of case, spacing, encoding and closing punctuation that typing brings."""
    return evenly_spaced(label).casefold().rstrip(".,; ") or label.strip()


def spellings_of_one(labels: Iterable[Hashable]) -> list[str]:
    """The first labels found that differ only as "Male" and "male" do."""
    alike: dict[str, list[str]] = {}
    for label in labels:
        if isinstance(label, str):
            alike.setdefault(plain_spelling(label), []).append(label)
    return next((spellings for spellings in alike.values() if len(spellings) > 1), [])


def negative_codes(labels: Iterable[Hashable]) -> list[Hashable]:
    """Labels such as -99, unless they continue the other negative labels."""
    negative = {label: number for label in labels if (number := as_number(label)) is not None and number < 0}
    lowest_other = min((number for number in negative.values() if number not in NEGATIVE_CODES), default=0)
    return [label for label, number in negative.items() if number in NEGATIVE_CODES and number < 3 * lowest_other]


def missing_codes(labels: Sequence[Hashable]) -> list[Hashable]:
    """Labels that are blank, or such as -99, or such as 99 beside groups that are numbered from 0 or 1."""
    blank = [label for label in labels if isinstance(label, str) and not label.strip()]
    high = [label for label in labels if as_number(label) in HIGH_CODES]
    others = [as_number(label) for label in labels if label not in high]
    are_numbered = len(others) > 1 and all(number is not None and abs(number) <= len(others) for number in others)
    return [*blank, *negative_codes(labels), *(high if are_numbered else [])]
