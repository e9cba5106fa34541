"""The methods paragraph of a report. Each transform, model and criterion describes itself, and cites its own source."""

import math
from collections.abc import Iterator

import numpy as np

import hdglasso
from hdglasso._base.citations import Bibliography, Citation
from hdglasso._data.grouped import GroupedCovariances, GroupedRows
from hdglasso._data.listed_weights import ListedWeights, count_allowed
from hdglasso._data.rows import Rows
from hdglasso._graph.dimensions import LEAST_RATIO_TO_MERGE
from hdglasso._graph.nodes import BRIDGES, PREDICTABILITY
from hdglasso._resample.subjects import draws_whole_subjects
from hdglasso._selection import CRITERIA
from hdglasso._selection.result import NodewiseSelection, Selection
from hdglasso._selection.rule import Rule
from hdglasso._study.associations import has_associations
from hdglasso._study.report.data_quality import describe_gaps, describe_repairs
from hdglasso._study.study import Study

EPSKAMP = Citation(
    "Epskamp et al., 2018",
    "Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: a tutorial paper. "
    "Behavior Research Methods 50.",
)
VAN_BORKULO = Citation(
    "van Borkulo et al., 2023",
    "van Borkulo et al. (2023). Comparing network structures on three aspects: a permutation test. Psychological "
    "Methods 28.",
)
BERRETT = Citation(
    "Berrett et al., 2020",
    "Berrett, Wang, Barber and Samworth (2020). The conditional permutation test for independence while controlling "
    "for confounders. Journal of the Royal Statistical Society B 82.",
)
WESTFALL = Citation("Westfall and Young, 1993", "Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.")
BLONDEL = Citation(
    "Blondel et al., 2008",
    "Blondel, Guillaume, Lambiotte and Lefebvre (2008). Fast unfolding of communities in large networks. Journal of "
    "Statistical Mechanics, P10008.",
)
PONS = Citation(
    "Pons and Latapy, 2006",
    "Pons and Latapy (2006). Computing communities in large networks using random walks. Journal of Graph Algorithms "
    "and Applications 10.",
)
JONES = Citation(
    "Jones et al., 2021",
    "Jones, Ma and McNally (2021). Bridge centrality: a network approach to understanding comorbidity. Multivariate "
    "Behavioral Research 56.",
)
HASLBECK = Citation(
    "Haslbeck and Waldorp, 2018",
    "Haslbeck and Waldorp (2018). How well do network models predict observations? On the importance of predictability "
    "in network models. Behavior Research Methods 50.",
)
CHRISTENSEN = Citation(
    "Christensen and Golino, 2021",
    "Christensen and Golino (2021). Estimating the stability of psychological dimensions via bootstrap exploratory "
    "graph analysis. Psych 3.",
)
HENSELER = Citation(
    "Henseler et al., 2015",
    "Henseler, Ringle and Sarstedt (2015). A new criterion for assessing discriminant validity in variance-based "
    "structural equation modeling. Journal of the Academy of Marketing Science 43.",
)
KISH = Citation("Kish, 1965", "Kish (1965). Survey Sampling. Wiley.")
LAYOUT = (
    "The figures place the nodes by a force-directed layout that draws strongly joined ones together; distances there "
    "have no further meaning."
)
VARIATIONS = {
    "within": "the variation within subjects",
    "between": "the subjects' means",
    "pooled": "all the cases together",
}


def count_rows_read(study: Study) -> int | None:
    """Before any was left out; None for a covariance matrix."""
    given = study.path.input
    if not isinstance(given, Rows):
        return None
    return study.provenance.n_rows or given.n_samples + given.n_dropped


def _cases(study: Study) -> Iterator[str]:
    given = study.path.input
    n_read = count_rows_read(study)
    if n_read is None:
        size = f", from {given.n_samples:,} cases" if given.n_samples else ""
        matrices = "covariance matrices" if isinstance(given, GroupedCovariances) else "a covariance matrix"
        yield f"We analysed {matrices} of {given.p:,} variables{size}."
        return
    n_dropped = n_read - given.n_samples
    kind = "incomplete ones" if n_dropped == given.n_dropped and given.design.weight_name is None else "others"
    dropped = f", after leaving out {n_dropped:,} {kind} ({n_dropped / n_read:.1%})" if n_dropped else ""
    yield f"We analysed {given.p:,} variables in {given.n_samples:,} cases{dropped}."
    removed = study.provenance.removed
    if removed is not None and len(removed):
        rules = ", ".join(f"{count:,} {reason}" for reason, count in removed["reason"].value_counts().items())
        least = study.provenance.min_prevalence
        limit = f"; the least prevalence was {least:g}" if least else ""
        yield f"Other variables had been removed: {rules}{limit}."


def _groups(study: Study) -> Iterator[str]:
    given = study.path.input
    if isinstance(given, GroupedRows | GroupedCovariances) and given.n_samples:
        sizes = ", ".join(f"{name} ({size:,} cases)" for name, size in zip(given.names, given.sizes))
        yield f"There were {len(given.names)} groups: {sizes}."


def _constraints(study: Study) -> Iterator[str]:
    weights = getattr(study.path.estimator, "weights", None)
    if weights is None:
        return
    n_pairs = math.comb(len(weights), 2)
    if n_forbidden := n_pairs - count_allowed(weights):
        yield f"Of the {n_pairs:,} pairs, {n_forbidden:,} had been ruled out as edges beforehand."
    values = np.append(weights.listed[0], weights.common) if isinstance(weights, ListedWeights) else weights
    if ((values != 1) & np.isfinite(values)).any():
        yield "The pairs had their own penalty weights, and those of weight 0 were always edges."


def _variables(study: Study) -> Iterator[str]:
    read_as = study.path.variables()
    if study.path.estimator.mixed:
        counts = read_as["kind"].replace({"continuous": "Gaussian", "binary": "categorical"}).value_counts()
        yield f"The variables were treated as {', '.join(f'{kind} ({count})' for kind, count in counts.items())}."
    if "reversed" in read_as:
        yield f"These items were reverse-keyed: {', '.join(map(str, read_as.index[read_as['reversed']]))}."


def _associations(study: Study, cite: Bibliography) -> Iterator[str]:
    path = study.path
    if not isinstance(path.input, Rows) or path.input.preparation.has_codes:
        return
    preparation = path.input.preparation
    if preparation.gives_correlations:
        yield f"Associations were {preparation.kind.describe(preparation.settings, cite)}."
    else:
        yield "Associations were covariances."
    is_penalized = not study.is_by_tests
    if path.sample.overlap is not None:
        yield "Each used the cases in which both variables were observed."
        if is_penalized:
            yield f"Their mean number, {path.n_samples:,}, served as the sample size."
        else:
            yield f"Their mean number was {path.n_samples:,}; each pair was tested at its own effective sample size."
        if path.sample.overlap.is_unobserved is not None:
            yield "Pairs that were never observed together had no edge."
    rarity = path.sample.rarity
    if is_penalized and rarity is not None and ((rarity > 1) & np.isfinite(rarity)).any():
        yield "Pairs that shared few cases had their penalties raised in proportion."


def _design(study: Study, cite: Bibliography) -> Iterator[str]:
    design = study.path.input.design
    if design.subject_name is not None:
        count = f"{design.n_subjects:,} " if design.n_subjects else ""
        yield f"The cases came from {count}subjects, and the network is that of {VARIATIONS[design.variation]}."
    if design.covariate_names:
        *others, last = design.covariate_names
        yield f"Every variable was adjusted for {', '.join(others)}{' and ' if others else ''}{last}."
    if design.weight_name is not None:
        yield f"The cases were weighted by {design.weight_name}, and counted by their effective number {cite(KISH)}."
    fits_only_some = isinstance(study.path.input, Rows) and not study.path.input.is_fitted.all()
    if design.subject_name or design.covariate_names or design.weight_name or fits_only_some:
        yield f"That left a sample size of {study.path.n_samples:,}."


def _serial_correlation(study: Study) -> Iterator[str]:
    given = study.path.input
    if given.series.is_series:
        effective_n = study.path.sample.n_samples / given.series.inflation
        how = "serially correlated" if given.design.subject_name is None else "correlated within subjects"
        yield f"The cases were {how}, with an effective sample size of about {effective_n:,.0f}."


def _choice(selection: Selection, outcome: str, cite: Bibliography) -> Iterator[str]:
    criterion = selection.criterion
    if selection.options is not None:
        criterion = Rule.of_selection(selection).criterion.describe(selection.path, cite)
    lambdas = selection.path.lambdas
    among = ""
    if selection.index is not None:
        among = f" among {len(lambdas)} values from {lambdas.max():.3g} to {lambdas.min():.3g}"
    if isinstance(selection, NodewiseSelection):
        yield f"Each variable's penalty was chosen{among} by {criterion}, which gave {outcome}."
    else:
        yield f"The penalty was chosen{among} by {criterion}, which gave λ = {selection.best.lam:.3g} and {outcome}."
    if "effective_n" in selection.findings:
        yield f"The criterion used an effective sample size of {selection.findings['effective_n']:,.0f}."
    if searched := selection.findings.get("searched"):
        values = ", ".join(f"{value:g}" for value in searched["values"])
        yield f"The {searched['name'].replace('_', ' ')} was chosen along with it, among {values}."
    if selection.refit:
        yield "The chosen graph was then refitted without a penalty."


def _effective_sizes(selection: Selection) -> Iterator[str]:
    """That of the tests; or where a fit has several graphs, that of each."""
    if effective_n := selection.findings.get("effective_n"):
        yield f"In those tests, the data were worth about {effective_n:,.0f} independent cases."
        return
    by_part = {name: getattr(part, "effective_n", None) for name, part in selection.best.parts.items()}
    if sizes := ", ".join(f"{n:,.0f} ({name})" for name, n in by_part.items() if n):
        yield f"In those tests, the effective sample sizes were about {sizes}."


def _estimation(study: Study, cite: Bibliography) -> Iterator[str]:
    best = study.best
    estimated_by = f"The network was estimated in hdglasso {hdglasso.__version__} by"
    outcome = best.describe_edges()
    if study.is_by_tests:
        assert study.selection is not None
        how = Rule.of_selection(study.selection).criterion.describe(study.path, cite)
        yield f"{estimated_by} {how}, which gave {outcome}."
        yield from _effective_sizes(study.selection)
        return
    yield f"{estimated_by} {study.path.estimator.describe(study.path.input, best, cite)}."
    if study.selection is None:
        yield f"The penalty was fixed at λ = {best.lam:.3g}, which gave {outcome}."
    else:
        yield from _choice(study.selection, outcome, cite)


def _measures(study: Study, cite: Bibliography) -> Iterator[str]:
    is_walktrap = study.community_method == "walktrap"
    method = f"walktrap {cite(PONS)}" if is_walktrap else f"the Louvain method {cite(BLONDEL)}"
    yield f"Communities were found on the absolute edge weights by {method}."
    if has_associations(study.path):
        yield (
            f"Any two with a heterotrait-monotrait ratio of {LEAST_RATIO_TO_MERGE} or more counted as one "
            f"{cite(HENSELER)}."
        )
    if BRIDGES[0] in study.measures:
        between = "the given groups of variables" if study.node_groups else "the communities"
        yield f"Bridge strength and bridge expected influence {cite(JONES)} sum a node's edges between {between}."
    if PREDICTABILITY in study.measures:
        of_levels = ""
        if study.path.input.preparation.has_codes:
            of_levels = "; for levels, the share that they avoid of the errors of guessing the commonest"
        yield (
            f"Predictability {cite(HASLBECK)} is the share of a variable's variance that its neighbours in the network "
            f"explain{of_levels}."
        )
    if study.best.traits.unsigned is not None:
        yield "Edges to levels without an order have no sign, and add to no expected influence."


def _analyses(study: Study, cite: Bibliography) -> Iterator[str]:
    if (part := study.best.own_part) is not None:
        yield f"Centralities, and any case dropping and comparison, are those of the {part} graph."
    is_series = study.path.input.series.is_series
    units = "cases"
    subjects = study.path.input.design.subjects
    if study.by_subject or draws_whole_subjects(study.path.input.design):
        units = "subjects"
    elif is_series:
        units = "blocks of consecutive cases"
    if study.bootstrap is not None:
        intervals = f"95% percentile intervals {cite(EPSKAMP)}"
        if study.bootstrap.percentile_level > study.bootstrap.level:
            intervals += (
                ", widened for their number" if units == "subjects" else ", widened for the blocks' number and length"
            )
        yield (
            f"Accuracy was assessed by repeating the whole estimate in {study.bootstrap.n_resamples:,} bootstrap "
            f"resamples of the {units}, with {intervals}."
        )
        if "communities" in study.tables:
            yield (
                "The stability of each variable's community, and the number of dimensions, were assessed in the same "
                f"resamples {cite(CHRISTENSEN)}."
            )
    if study.case_dropping is not None:
        yield (
            f"Stability was assessed in {len(study.case_dropping.correlations):,} subsamples that dropped 5% to 75% of "
            f"the {units}; the stability coefficient is the largest share at which over 95% of them correlated above "
            f"0.7 with the full sample {cite(EPSKAMP)}."
        )
    if study.comparison is not None:
        of_column = f" of {study.compared_by}" if study.compared_by else ""
        how = ""
        if study.is_paired:
            how = " within subjects"
        elif subjects is not None:
            how = " of whole subjects"
        elif is_series:
            how = " of blocks of consecutive cases"
        yield (
            f"The {len(study.comparison.estimates)} groups{of_column} were compared in "
            f"{study.comparison.n_permutations:,} permutations{how}, on the "
            f"largest difference of an edge and on global strength {cite(VAN_BORKULO)}. Tests of single edges "
            f"and nodes were corrected by the step-down maximum statistic {cite(WESTFALL)}."
        )
        if study.path.input.preparation.has_codes:
            yield f"The permutations were conditional on the groups' levels of answers {cite(BERRETT)}."
        if study.comparison.widening > 1.005:  # any less would be printed as 1.00
            yield (
                f"The permuted differences were multiplied by {study.comparison.widening:.2f}, to allow for the "
                "correlation between neighbouring blocks, or the subjects' unequal numbers of cases."
            )
    chose_at_random = study.chose_graph and study.selection and CRITERIA[study.selection.criterion].resamples
    if study.bootstrap or study.case_dropping or study.comparison or chose_at_random:
        yield f"The random seed was {study.seed}."


def describe_methods(study: Study) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    cite = Bibliography()
    sentences = [
        *_cases(study),
        *_groups(study),
        *describe_gaps(study),
        *_variables(study),
        *_design(study, cite),
        *_serial_correlation(study),
        *_associations(study, cite),
        *_estimation(study, cite),
        *_constraints(study),
        *describe_repairs(study),
        LAYOUT,
        *_measures(study, cite),
        *_analyses(study, cite),
    ]
    return " ".join(sentences), cite.references()
