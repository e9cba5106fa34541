"""Writes GraphML by hand, since networkx would write ids and characters that the format forbids."""

import re
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

import hdglasso as hg
from hdglasso._core import edge_values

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
        if token != str(label):
            while tokens[label] in taken:
                tokens[label] += f".{position}"
            taken.add(tokens[label])
    return tokens


def write_graphml(file: Path, estimate: hg.Estimate) -> None:
    ids = _node_ids(estimate.labels)
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    for key, owner, kind in (("name", "node", "string"), *((name, "edge", "double") for name in edge_values(1))):
        ElementTree.SubElement(root, "key", {"id": key, "for": owner, "attr.name": key, "attr.type": kind})
    graph = ElementTree.SubElement(root, "graph", edgedefault="undirected")
    for label, token in ids.items():
        name = ElementTree.SubElement(ElementTree.SubElement(graph, "node", id=token), "data", key="name")
        name.text = NOT_IN_XML.sub(lambda found: repr(found[0])[1:-1], str(label))
    for source, target, weight in estimate.edges().itertuples(index=False):
        edge = ElementTree.SubElement(graph, "edge", source=ids[source], target=ids[target])
        for key, value in edge_values(weight).items():
            ElementTree.SubElement(edge, "data", key=key).text = repr(value)
    ElementTree.indent(root)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
