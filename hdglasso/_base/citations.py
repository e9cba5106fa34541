"""The works that a report's methods paragraph cites."""

from typing import NamedTuple


class Citation(NamedTuple):
    short: str  # as in the text: "Olsson, 1979"
    full: str  # as in the list of references


# The works that several files cite. Any other stands beside its method.
HUGE = Citation(
    "Zhao et al., 2012",
    "Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional undirected graph "
    "estimation in R. Journal of Machine Learning Research 13.",
)


class Bibliography:
    """Call it with a citation to get the words for the text. It remembers what was cited."""

    def __init__(self) -> None:
        self._cited: set[Citation] = set()

    def __call__(self, citation: Citation) -> str:
        self._cited.add(citation)
        return f"({citation.short})"

    def references(self) -> list[str]:
        return [citation.full for citation in sorted(self._cited, key=lambda citation: citation.short.casefold())]
