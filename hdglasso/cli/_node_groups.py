"""--node-groups: which variables belong to which scale."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from hdglasso.cli._files.labels import named_variables
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.records import delimited_records

DELIMITERS = ",;\t"


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _tables(file: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """The file as each delimiter cuts it."""
    for mark in DELIMITERS:
        records = delimited_records(file.read_bytes(), ReadOptions(delimiter=mark, encoding=encoding))[0]
        try:
            yield pd.DataFrame([list(map(_plain, record.cells)) for record in records()] or [[""]]).fillna("")
        except UnicodeError:
            raise ValueError(
                f"cannot read {file}: it is not {encoding.removesuffix('-sig')} text; save it so"
            ) from None


def _pairs_in_file(file: Path, names: list[str], encoding: str) -> Iterator[tuple[str, str]]:
    """The column that names the most variables, and the only other. A group's spelling may vary in case."""
    known, spellings = {_plain(name): name for name in names}, dict[str, str]()
    table = max(_tables(file, encoding), key=lambda table: table.isin(list(known)).sum().max())
    variables = table.pop(table.isin(list(known)).sum().idxmax())
    listed = table[variables.isin(list(known))]
    if not len(listed):
        raise ValueError(f"{file} must list a variable and its group on each line, but it names no variable")
    if len(filled := [column for column in listed if listed[column].ne("").any()]) != 1:
        raise ValueError(f"{file} must have two columns, a variable and its group, but has {1 + len(filled)}")
    for name, group in zip(variables[listed.index], listed[filled[0]]):
        if group:
            yield known[name], spellings.setdefault(group.casefold().rstrip("."), group)


def read_node_groups(given: Sequence[str], names: list[str], encoding: str) -> dict[str, list[str]]:
    """Each is a file, or GROUP=VARIABLES."""
    group_of: dict[str, str] = {}
    for item in given:
        group, _, members = item.partition("=")
        if Path(item[:250]).is_file():
            pairs = list(_pairs_in_file(Path(item), names, encoding))
        elif group and members:
            pairs = [(name, group) for name in named_variables([members], names, "--node-groups")]
        else:
            raise ValueError(f"--node-groups takes a file, or GROUP=VARIABLES such as Mood=m1:m5; {item!r} is neither")
        for name, group in pairs:
            if group_of.setdefault(name, group) != group:
                raise ValueError(f"--node-groups puts {name!r} in both {group_of[name]!r} and {group!r}")
    return {group: [name for name in group_of if group_of[name] == group] for group in dict.fromkeys(group_of.values())}
