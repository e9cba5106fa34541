"""The library's advice, in the words of R."""

import json
from collections.abc import Hashable, Mapping, Sequence

from hdglasso._base.advice import Advice


class RAdvice(Advice):
    def declare_ordinal(self, labels: Sequence[Hashable]) -> str:
        return "make each ordinal column an ordered factor"

    def declare_categorical(self, labels: Sequence[Hashable]) -> str:
        entries = (f'{json.dumps(label, ensure_ascii=False)} = "categorical"' for label in labels)
        return f"pass kinds = c({', '.join(entries)})"

    def order_levels(self, levels: Mapping[Hashable, Sequence[object]]) -> str:
        return "give it, as in ordered(column, c(lowest, ..., highest))"

    def keep_alphabetical_order(self, levels: Mapping[Hashable, Sequence[object]]) -> str:
        return "pass as.integer(column)"

    def choose_words_or_order(self) -> str:
        return "pass as.character(column) to go by the words, or as.integer(column) to go by the order"

    def keep_codes_of_file(self) -> str:
        return "haven's labelled columns keep the file's own codes, without as_factor()"

    def match_rows(self, name: str) -> str:
        return "put its entries in the order of rownames(data), or drop their names to match them by position"

    def vouch_for_groups(self) -> str:
        return "pass the groups as an ordered factor"

    def name_statistics(self) -> str:
        return "name each, as in list(mine = f)"

    def order_groups(self, names: Sequence[object]) -> str:
        return "number the groups, or give their order, as in ordered(groups, c(first, ..., last))"
