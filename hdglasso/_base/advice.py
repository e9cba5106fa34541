"""The ways on that an error offers, in the words of whoever will read it."""

from collections.abc import Hashable, Mapping, Sequence
from contextvars import ContextVar


class Advice:
    """Each method gives one remedy, for a caller in Python. The command line has a subclass that names its options."""

    def drop_columns(self, labels: Sequence[Hashable]) -> str:
        return "leave it out" if len(labels) == 1 else "leave them out"

    def drop_one_of(self, labels: Sequence[Hashable]) -> str:
        return "leave one out"

    def drop_constant_columns(self, labels: Sequence[Hashable]) -> str:
        if len(labels) == 1:
            return "leave it out"
        return "leave them out, as filter_variables does when it gets the same rows and groups"

    def drop_empty_samples(self, names: Sequence[Hashable]) -> str:
        return "leave it out" if len(names) == 1 else "leave them out"

    def drop_groups(self, names: Sequence[Hashable]) -> str:
        return "leave those rows out"

    def keep_one_rank(self, rank: str | None, parents: Sequence[Hashable]) -> str:
        return "keep the columns of one rank" + (f", such as the {rank}" if rank else "")

    def declare_ordinal(self, labels: Sequence[Hashable]) -> str:
        return "make each ordinal column an ordered Categorical"

    def declare_categorical(self, labels: Sequence[Hashable]) -> str:
        return f"pass kinds={dict.fromkeys(labels, 'categorical')!r}"

    def order_levels(self, levels: Mapping[Hashable, Sequence[object]]) -> str:
        """`levels` are those found in each column, in no meaningful order."""
        return "give it, as in pd.Categorical(column, [lowest, ..., highest], ordered=True)"

    def fit_mixed_model(self) -> str:
        return "fit mixed_path"

    def keep_alphabetical_order(self, levels: Mapping[Hashable, Sequence[object]]) -> str:
        return "pass the column's .cat.codes"

    def choose_words_or_order(self) -> str:
        return "pass the column's .astype(str) to go by the words, or its .cat.codes to go by the order"

    def keep_codes_of_file(self) -> str:
        return "pd.read_spss and pd.read_stata keep the file's own codes with convert_categoricals=False"

    def match_rows(self, name: str) -> str:
        return f"pass {name}.loc[data.index] to match the rows by label, or {name}.to_numpy() to match them by position"

    def vouch_for_groups(self) -> str:
        return "pass the groups as an ordered Categorical"

    def name_statistics(self) -> str:
        return "name each, as in {'mine': function}"

    def order_groups(self, names: Sequence[object]) -> str:
        return "number the groups, or give their order, as in pd.Categorical(groups, [first, ..., last], ordered=True)"

    def make_missing(self, values: Mapping[Hashable, Sequence[float]]) -> str:
        return 'make those values NaN and pass missing="pairwise"'


advice: ContextVar[Advice] = ContextVar("advice", default=Advice())  # noqa: B039 (it has no state)
