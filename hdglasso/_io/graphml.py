"""Writes GraphML by hand, since networkx would write ids and characters that the format forbids."""

import math
import re
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from hdglasso._paths.estimate import Estimate

TYPES = {str: "string", float: "double", int: "long", bool: "boolean"}
NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@cache
def _in_token(character: str) -> bool:
    """Whether the schema's NMTOKEN allows it. Those are the characters of a tag's name, which expat knows."""
    try:
        return bool(expat.ParserCreate().Parse(f"<a{character}a/>", True))
    except (expat.ExpatError, UnicodeError):
        return False


def _node_ids(labels: list[Hashable]) -> dict[Hashable, str]:
    """A label that is a valid id stays as it is. Another gets underscores, and a number if that id is taken."""
    tokens = {label: "".join(c if _in_token(c) else "_" for c in str(label)) for label in labels}
    taken = {token for label, token in tokens.items() if token == str(label)}
    for position, (label, token) in enumerate(tokens.items(), 1):
        if token == str(label):
            continue
        while tokens[label] in taken:
            tokens[label] += f".{position}"
        taken.add(tokens[label])
    return tokens


def _text(value: object) -> str:
    """A value as GraphML spells it. Characters that XML forbids become Python's escapes."""
    if isinstance(value, float) and not math.isfinite(value):  # as XML Schema spells them
        return {"inf": "INF", "-inf": "-INF", "nan": "NaN"}[str(value)]
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return NOT_IN_XML.sub(lambda found: repr(found[0])[1:-1], text)


def write_graphml(file: Path, estimate: Estimate) -> None:
    """Write the graph with every attribute that `Estimate.to_networkx` gives its nodes and its edges."""
    ids = _node_ids(estimate.labels)
    network = estimate.to_networkx()
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    graph = ElementTree.Element("graph", edgedefault="directed" if network.is_directed() else "undirected")
    keys: dict[tuple[str, str], str] = {}  # the id of each attribute, by its owner ("node" or "edge") and its name

    def declare(owner: str, name: str, kind: type) -> None:
        is_own_id = name in ("name", "weight") and name not in keys.values()
        key = name if is_own_id else f"d{len(keys)}"
        keys[owner, name] = key
        ElementTree.SubElement(root, "key", {"id": key, "for": owner, "attr.name": name, "attr.type": TYPES[kind]})

    def add(owner: str, values: dict[str, object], **ends: str) -> None:
        element = ElementTree.SubElement(graph, owner, ends)
        for name, value in values.items():
            if (owner, name) not in keys:
                declare(owner, name, type(value))
            ElementTree.SubElement(element, "data", key=keys[owner, name]).text = _text(value)

    declare("node", "name", str)
    declare("edge", "weight", float)
    for label, values in network.nodes(data=True):
        add("node", {"name": str(label)} | values, id=ids[label])
    for source, target in estimate.edges()[["source", "target"]].itertuples(index=False):
        add("edge", network.edges[source, target], source=ids[source], target=ids[target])
    root.append(graph)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
