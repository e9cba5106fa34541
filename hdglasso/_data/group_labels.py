"""Labels that would make a group of their own by mistake."""

import unicodedata
from collections.abc import Hashable, Iterable

NEGATIVE_CODES = {-digit * ones for digit in (7, 8, 9) for ones in (1, 11, 111, 1111, 11111)} | {-97, -98, -997, -998}


def as_number(label: object) -> float | None:
    try:
        return float(label)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return None


def plain_spelling(label: str) -> str:
    """Without the differences of case, spacing and encoding that typing brings."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def spellings_of_one(labels: Iterable[Hashable]) -> list[str]:
    """The first labels found that differ only as "Male" and "male" do."""
    alike: dict[str, list[str]] = {}
    for label in labels:
        if isinstance(label, str):
            alike.setdefault(plain_spelling(label), []).append(label)
    return next((spellings for spellings in alike.values() if len(spellings) > 1), [])


def negative_codes(labels: Iterable[Hashable]) -> list[Hashable]:
    """Labels such as -99, unless other labels are negative too."""
    negative = {label: number for label in labels if (number := as_number(label)) is not None and number < 0}
    return list(negative) if set(negative.values()) <= NEGATIVE_CODES else []
