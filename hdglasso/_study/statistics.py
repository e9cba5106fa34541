"""What an analysis measures on each estimate beyond its graphs: predictability, and the caller's own statistics."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hdglasso._base.advice import advice
from hdglasso._base.arguments import check_choice
from hdglasso._base.errors import warn
from hdglasso._graph.graph import Graph
from hdglasso._graph.nodes import BRIDGES, CENTRALITIES, PREDICTABILITY, Traits
from hdglasso._graph.table import GraphTable, Measure
from hdglasso._paths.estimate import Estimate, Own

STATISTICS = ("edge", *CENTRALITIES, *BRIDGES, PREDICTABILITY)
Functions = Mapping[str, Callable[[Estimate], Any]]  # the caller's own, by name
Values = dict[Hashable, float]


def split_statistics(statistics: Any) -> tuple[list[str], Functions]:
    """The names of all that an argument ``statistics`` asks for, and the functions among them."""
    if isinstance(statistics, str) or callable(statistics):
        statistics = [statistics]
    items: Iterable[Any] = (
        statistics.items() if isinstance(statistics, Mapping) else (() if statistics is None else statistics)
    )
    names = []
    functions: dict[str, Any] = {}
    for item in items:
        if isinstance(item, str):
            names.append(check_choice("statistics", item, STATISTICS))
            continue
        name, function = item if isinstance(item, tuple) else (getattr(item, "__name__", "<lambda>"), item)
        name = "statistic" if name == "<lambda>" else name
        if not callable(function) or not isinstance(name, str):
            raise TypeError(f"statistics must be names, or functions of an Estimate, and not {function!r}")
        if name in (*STATISTICS, "dropped", *functions):
            raise ValueError(f"statistics has another one called {name!r}; {advice.get().name_statistics()}")
        names.append(name)
        functions[name] = function
    return list(dict.fromkeys(names)), functions


def _values_of(name: str, function: Callable[[Estimate], Any], estimate: Estimate) -> Values:
    """By label if it gives one for each variable, and under the statistic's own name if it gives a single number."""
    result = function(estimate)
    is_named = isinstance(result, Mapping) or hasattr(result, "iloc")
    try:
        named = dict(result.items()) if is_named else {}
        numbers = np.array(list(named.values()) if is_named else result, float)
    except (TypeError, ValueError):
        numbers = None
    if result is None or numbers is None or numbers.ndim > 1:
        raise TypeError(f"the statistic {name!r} must give a number, or a sequence, Series or dict of numbers")
    if numbers.ndim == 0:
        return {name: float(numbers)}
    keys = named or (estimate.labels if len(numbers) == estimate.n_variables else range(len(numbers)))
    return dict(zip(keys, numbers.tolist()))


class Measured(NamedTuple):
    """All that is kept of one estimate. The first two are by the name of each of its graphs."""

    graphs: dict[Hashable, Graph]
    predictability: dict[Hashable, np.ndarray | None]
    own: dict[str, Values]

    @staticmethod
    def of(estimate: Estimate, functions: Functions) -> "Measured":
        estimates: dict[Hashable, Estimate] = {Own.GRAPH: estimate, **estimate.parts}
        return Measured(
            graphs=estimate.graphs(),
            predictability={name: each.own_predictability for name, each in estimates.items()},
            own={name: _values_of(name, function, estimate) for name, function in functions.items()},
        )


def _own_measure(name: str, draws: Sequence[Values]) -> Measure:
    keys = list(draws[0])
    for values in draws:
        if values.keys() != draws[0].keys():
            raise ValueError(f"the statistic {name!r} must give the same entries for every graph, but they vary")
    table = np.array([[values[key] for values in draws] for key in keys]).reshape(len(keys), len(draws))
    is_nan = np.isnan(table)
    is_ever_defined = ~is_nan.all(axis=1)  # an entry that never is, as a bridge outside the communities, does no harm
    if count := np.count_nonzero(is_nan[is_ever_defined].any(axis=0)):
        warn(f"the statistic {name!r} is NaN in {count} of {len(draws)} graphs, so its summaries may be NaN too")
    elif is_nan.all():
        warn(f"the statistic {name!r} is NaN in every graph")
    return Measure(keys, table)


def table_of(
    draws: Sequence[Measured], labels: list[Any], traits: Traits, progress: bool | None, name: Hashable = Own.GRAPH
) -> GraphTable:
    """Of the graphs that have this name. The caller's own statistics go with the estimates' own graphs."""
    measures = {}
    explained: list[Any] = [each.predictability[name] for each in draws]
    if all(each is not None for each in explained):
        measures[PREDICTABILITY] = Measure(labels, np.column_stack(explained))
    if name == Own.GRAPH:
        measures |= {own: _own_measure(own, [each.own[own] for each in draws]) for own in draws[0].own}
    return GraphTable.of_graphs([each.graphs[name] for each in draws], labels, traits, measures, progress)
