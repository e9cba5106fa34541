"""What the user may say about a file, where looking at it cannot settle the matter."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


def split_levels(given: str) -> tuple[str | None, list[str]]:
    """The names and the levels in ``[NAMES=]A,B,C``. A level with a comma or "=" stands in double quotes."""
    names, is_named, levels = given.partition("=")
    if not is_named or '"' in names:
        names = ""
        levels = given
    cells = next(csv.reader([levels], skipinitialspace=True), [])
    return names or None, [level.strip() for level in cells]


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. Most fields are the command line's options; None leaves a matter to the reader."""

    header: bool | None = None
    row_names: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    object: str | None = None
    layer: str | None = None
    feature_types: Sequence[str] = ()  # of a 10x matrix; none means its genes
    taxon_rank: str | None = None
    skip_rows: int = 0
    drop_lines: Sequence[int] = ()
    drop_samples: Sequence[str] = ()
    sample_metadata: Path | None = None
    na_values: Sequence[str] = ()
    as_data: bool = False  # doubtful values get a note, and do not stop the reading
    covariance: bool = False
    transpose: bool | None = None
    exclude: Sequence[str] = ()
    variables: Sequence[str] = ()  # none means all
    levels: Sequence[str] = ()  # each as `split_levels` takes it
    ordinal: Sequence[str] = ()  # variables whose numbers are ordered levels
    groups: Sequence[str] = ()  # columns that divide the rows into groups
    subject: str | None = None  # the column that tells whose each row is
    covariates: Sequence[str] = ()
    categorical: Sequence[str] = ()  # those of the covariates whose numbers are levels
    weight: str | None = None
    uses_own_weight: bool = False  # whether the weight that a file declares stands in for that
    days: str | None = None
    times: str | None = None
    all_labels: bool = False  # whether every column holds labels, as in a file of sample metadata
    binary: bool = False  # whether the model's variables have two levels, which may be text
    mixed: bool = False  # whether they may have levels without an order
    nominal: Sequence[str] = ()  # variables whose numbers are such levels
    counts: Sequence[str] = ()
    needs_whole_rows: bool = False  # as binary models and log-ratios do

    @property
    def factors(self) -> list[str]:
        """The columns that label the rows, and are no variables."""
        named = (*self.groups, self.subject, *self.covariates, self.weight, self.days, self.times)
        return [name for name in dict.fromkeys(named) if name]

    @property
    def remedy_for_gaps(self) -> str:
        """The value of --missing that suits the model."""
        return "complete" if self.needs_whole_rows else "pairwise"

    def is_label(self, name: str) -> bool:
        """Whether this column's cells are needed as they are written."""
        return self.all_labels or name in self.factors

    @cached_property
    def level_words(self) -> frozenset[str]:
        """The levels that the user listed, in lower case. Even "None" is then no missing value.

        Among the words of a mixed model it never is, since a clinical table has it for no diagnosis or no treatment.
        """
        listed = frozenset(level.lower() for given in self.levels for level in split_levels(given)[1])
        return listed | {"none"} if self.mixed else listed
