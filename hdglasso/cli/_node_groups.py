"""--node-groups: which variables belong to which scale."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hdglasso.cli._files.labels import named_variables
from hdglasso.cli._files.options import ReadOptions
from hdglasso.cli._files.records import delimited_records

DELIMITERS = ",;\t"


def _pairs_in_file(file: Path, names: list[str], encoding: str) -> Iterator[tuple[str, str]]:
    """The delimiter is the one that finds the most variables in the first column."""
    try:
        readings = [
            [record.cells for record in delimited_records(file.read_bytes(), options)[0]() if any(record.cells)]
            for options in (ReadOptions(delimiter=mark, encoding=encoding) for mark in DELIMITERS)
        ]
    except UnicodeError:
        raise ValueError(f"cannot read {file}: it is not {encoding.removesuffix('-sig')} text; save it so") from None
    known = set(names)
    rows = max(readings, key=lambda rows: sum(cells[0] in known and len(cells) > 1 for cells in rows))
    if not (listed := [cells for cells in rows if cells[0] in known]):
        raise ValueError(f"{file} must list a variable and its group on each line, but its first column names none")
    for name, *rest in listed:
        if not rest or any(rest[1:]):
            raise ValueError(f"{file} must have two columns, a variable and its group, unlike the line of {name!r}")
        if rest[0]:
            yield name, rest[0]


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
