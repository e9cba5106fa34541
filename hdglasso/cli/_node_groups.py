"""What is known of the variables: the scale that each belongs to, and attributes such as its taxonomy."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from hdglasso._graph.nodes import NODE_MEASURES
from hdglasso._io.files.formats import reject_binary
from hdglasso._io.files.labels import named_variables
from hdglasso._io.files.limits import drain
from hdglasso._io.files.loading import naming_file
from hdglasso._io.files.options import ReadOptions
from hdglasso._io.files.qiime import payload_of_artifact, taxonomy_table
from hdglasso._io.files.reading import Reading
from hdglasso._io.files.records import delimited_records

DELIMITERS = ",;\t"


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text)


def _tables(file: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """The file as each delimiter cuts it."""
    with naming_file(file, encoding):
        is_artifact = file.suffix.lower() == ".qza"
        content = payload_of_artifact(file, ".tsv", "a taxonomy") if is_artifact else drain(file.open("rb"))
        reject_binary(content, encoding)
        for mark in DELIMITERS:
            records = delimited_records(content, ReadOptions(delimiter=mark, encoding=encoding))[0]
            yield pd.DataFrame([record.cells for record in records()] or [[""]]).fillna("")


def _by_variable(file: Path, names: list[str], encoding: str) -> tuple[pd.Series, pd.DataFrame]:
    """The variables in the column that names the most of them, by row; and the other columns."""
    known = {_plain(name): name for name in names}
    table = max(_tables(file, encoding), key=lambda table: table.map(_plain).isin(list(known)).sum().max())
    variables = table.pop(table.map(_plain).isin(list(known)).sum().idxmax()).map(_plain).map(known).dropna()
    if not len(variables):
        raise ValueError(f"{file} must list a variable on each line, but it names no variable")
    return variables, table


def _pairs_in_file(file: Path, names: list[str], encoding: str) -> Iterator[tuple[str, str]]:
    """A group's spelling may vary in case."""
    variables, table = _by_variable(file, names, encoding)
    spellings: dict[str, str] = {}
    listed = table.loc[variables.index]
    if len(filled := [column for column in listed if listed[column].ne("").any()]) != 1:
        raise ValueError(f"{file} must have two columns, a variable and its group, but has {1 + len(filled)}")
    for name, group in zip(variables, listed[filled[0]]):
        if group:
            yield name, spellings.setdefault(_plain(group).casefold().rstrip("."), group)


def _as_numbers(column: pd.Series) -> pd.Series:
    """If it holds nothing else. A comma before three digits may part thousands, so such a column stays text."""
    text = column.mask(column.str.lower().isin(("na", "n/a", "nan")))
    if not text.dropna().str.fullmatch(r"-?\d+(,\d{3})*").all():
        text = text.str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce")
    return numbers if numbers.count() == text.count() else column


def _attributes_in_file(file: Path, names: list[str], encoding: str) -> pd.DataFrame:
    """The header is the first row to name the most columns. QIIME's lineages are split into their ranks."""
    variables, table = _by_variable(file, names, encoding)
    above = table.loc[: variables.index[0] - 1]
    if not len(above) or not above.ne("").any(axis=None):
        raise ValueError(f"{file} must have a header, and a column for each attribute")
    header = above.loc[above.ne("").sum(axis=1).idxmax()]
    listed = table.loc[variables.index].set_axis(variables)
    found = pd.DataFrame({name: listed[j].mask(listed[j] == "") for j, name in header.items() if name})
    for name in list(found):
        if name.lower() in ("taxon", "taxonomy"):
            found = pd.concat([taxonomy_table(found.pop(name), found.index), found], axis=1)
        elif found[name].count():
            found[name] = _as_numbers(found[name])
    return found


def node_attributes(reading: Reading, file: Path | None, encoding: str) -> pd.DataFrame:
    """Those in the data's own file, and in this one. A name that nodes.csv uses itself gets an underscore."""
    names = list(reading.data)
    tables = [reading.attributes, *([_attributes_in_file(file, names, encoding)] if file else [])]
    if repeated := [name for table in tables for name in table.index[table.index.duplicated()] if name in names]:
        raise ValueError(f"the attributes of {repeated[0]!r} are given more than once")
    columns = {name: column for table in tables for name, column in table[table.index.isin(names)].items()}
    taken = {"node", "name", "group", *NODE_MEASURES}
    return (
        pd.DataFrame(columns)
        .dropna(axis=1, how="all")
        .rename(columns=lambda name: f"{name}_" if name in taken else name)
    )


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
