"""What a path was fitted to, and how."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from hdglasso._base.resources import working_team
from hdglasso._base.schema import saved_as
from hdglasso._data.input import Input
from hdglasso._data.rows import Rows, WithheldRows
from hdglasso._data.sample import SampleCovariance
from hdglasso._paths.grids import Grid
from hdglasso._paths.method import Method

MOST_SAVED_VARIABLES = 1000  # a larger S would dwarf the graphs


@saved_as(
    "problem", input="input", sample="sample covariance or null", method="method", grid="grid", cut_short="text or null"
)
@dataclass(frozen=True, kw_only=True)
class Problem:
    """Everything that selection needs to score a path, or to fit it again on other rows."""

    input: Input
    sample: SampleCovariance
    method: Method
    grid: Grid
    n_threads: int | None = None
    cut_short: str | None = None  # why the path has no smaller lambdas, if one failed

    def _sample_to_save(self, rows: Rows) -> SampleCovariance:
        """S without the rows. The information criteria need its matrix, which is kept if it is small and discreet."""
        sample = self.sample
        may_keep_matrix = sample.p <= MOST_SAVED_VARIABLES and not rows.singles_out_a_row()
        return SampleCovariance(
            variances=sample.variances,
            variables=sample.variables,
            matrix=sample.matrix if may_keep_matrix else None,
            n_samples=sample.n_samples,
            overlap=sample.overlap,
            information=sample.information,
        )

    def to_record(self, with_rows: bool) -> dict[str, Any]:
        """S is saved only where it cannot be made again from the saved input."""
        fields = {"input": self.input, "sample": None}
        if isinstance(self.input, Rows):
            if with_rows:
                self.input.require_rows()
            fields["input"] = self.input.to_save(with_rows)
            if isinstance(fields["input"], WithheldRows):
                fields["sample"] = self._sample_to_save(self.input)  # type: ignore[assignment]
        return fields | {"method": self.method, "grid": self.grid, "cut_short": self.cut_short}

    @staticmethod
    def from_record(input: Input, sample: SampleCovariance | None, method: Method, **others: Any) -> Problem:
        if sample is None:
            with working_team(None, input.p) as team:
                sample = method.prepare(input, team)
        return Problem(input=input, sample=sample, method=method, **others)
