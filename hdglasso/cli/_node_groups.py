"""What is known of the variables: the scale that each belongs to, and attributes such as its taxonomy."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from hdglasso._core import NODE_MEASURES
from hdglasso.cli._files.labels import named_variables
from hdglasso.cli._files.omics import taxonomy_table
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.reading import Reading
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


def _attributes_in_file(file: Path, names: list[str], encoding: str) -> pd.DataFrame:
    """Under a header, with the variables in the first column. QIIME's lineages are split into their ranks."""
    known = {_plain(name): name for name in names}
    table = max(_tables(file, encoding), key=lambda table: table[0].isin(list(known)).sum())
    header, listed = table[table.ne("").sum(axis=1) > 1][:1], table[table[0].isin(list(known))]
    if not len(header) or not len(listed) or header.iloc[0, 0] in known:
        raise ValueError(f"{file} must have a header, and name the variables in its first column")
    columns = {name: listed[j].mask(listed[j] == "") for j, name in header.iloc[0, 1:].items() if name}
    found = pd.DataFrame(columns).set_axis(listed[0].map(known))
    for name in list(found):
        if name.lower() in ("taxon", "taxonomy"):
            found = pd.concat([taxonomy_table(found.pop(name), found.index), found], axis=1)
        elif (numbers := pd.to_numeric(found[name], errors="coerce")).count() == found[name].count():
            found[name] = numbers
    return found


def node_attributes(reading: Reading, file: Path | None, encoding: str) -> pd.DataFrame:
    """Those in the data's own file, and in this one. A name that nodes.csv uses itself gets an underscore."""
    names = list(reading.data)
    tables = [reading.attributes, *([_attributes_in_file(file, names, encoding)] if file else [])]
    if repeated := [name for table in tables for name in table.index[table.index.duplicated()] if name in names]:
        raise ValueError(f"the attributes of {repeated[0]!r} are given more than once")
    columns = {name: column for table in tables for name, column in table[table.index.isin(names)].items()}
    taken = {"node", "name", "group", *NODE_MEASURES}
    return pd.DataFrame(columns).dropna(axis=1, how="all").rename(columns=lambda name: f"{name}{'_' * (name in taken)}")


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
