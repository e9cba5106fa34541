"""The methods paragraph of a report, from the settings that were used."""

from collections.abc import Iterator
from typing import Any

from hdglasso.cli._study import Study

# By how the text cites them.
REFERENCES = {
    "Chandrasekaran et al., 2012": "Chandrasekaran, Parrilo and Willsky (2012). Latent variable graphical model "
    "selection via convex optimization. Annals of Statistics 40.",
    "Danaher et al., 2014": "Danaher, Wang and Witten (2014). The joint graphical lasso for inverse covariance "
    "estimation across multiple classes. Journal of the Royal Statistical Society B 76.",
    "Epskamp et al., 2018": "Epskamp, Borsboom and Fried (2018). Estimating psychological networks and their accuracy: "
    "a tutorial paper. Behavior Research Methods 50.",
    "Foygel and Drton, 2010": "Foygel and Drton (2010). Extended Bayesian information criteria for Gaussian graphical "
    "models. NIPS 23.",
    "Friedman et al., 2008": "Friedman, Hastie and Tibshirani (2008). Sparse inverse covariance estimation with the "
    "graphical lasso. Biostatistics 9.",
    "Kurtz et al., 2015": "Kurtz et al. (2015). Sparse and compositionally robust inference of microbial ecological "
    "networks. PLoS Computational Biology 11.",
    "Liu and Wang, 2017": "Liu and Wang (2017). TIGER: a tuning-insensitive approach for optimally estimating Gaussian "
    "graphical models. Electronic Journal of Statistics 11.",
    "Liu et al., 2009": "Liu, Lafferty and Wasserman (2009). The nonparanormal: semiparametric estimation of high "
    "dimensional undirected graphs. Journal of Machine Learning Research 10.",
    "Liu et al., 2010": "Liu, Roeder and Wasserman (2010). Stability approach to regularization selection (StARS) for "
    "high dimensional graphical models. NIPS 23.",
    "Liu et al., 2012": "Liu, Han, Yuan, Lafferty and Wasserman (2012). High-dimensional semiparametric Gaussian "
    "copula graphical models. Annals of Statistics 40.",
    "Meinshausen and Bühlmann, 2006": "Meinshausen and Bühlmann (2006). High-dimensional graphs and variable "
    "selection with the lasso. Annals of Statistics 34.",
    "Olsson, 1979": "Olsson (1979). Maximum likelihood estimation of the polychoric correlation coefficient. "
    "Psychometrika 44.",
    "Ravikumar et al., 2010": "Ravikumar, Wainwright and Lafferty (2010). High-dimensional Ising model selection using "
    "l1-regularized logistic regression. Annals of Statistics 38.",
    "van Borkulo et al., 2014": "van Borkulo et al. (2014). A new method for constructing networks from binary data. "
    "Scientific Reports 4.",
    "van Borkulo et al., 2023": "van Borkulo et al. (2023). Comparing network structures on three aspects: a "
    "permutation test. Psychological Methods 28.",
    "Westfall and Young, 1993": "Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.",
    "Yoon et al., 2019": "Yoon, Gaynanova and Müller (2019). Microbial networks in SPRING. Frontiers in Genetics 10.",
    "Zhao et al., 2012": "Zhao, Liu, Roeder, Lafferty and Wasserman (2012). The huge package for high-dimensional "
    "undirected graph estimation in R. Journal of Machine Learning Research 13.",
}
ESTIMATORS = {
    "glasso": "the graphical lasso (Friedman et al., 2008)",
    "neighborhood": "a lasso of each variable on the others (Meinshausen and Bühlmann, 2006)",
    "tiger": "a square-root lasso of each variable on the others (Liu and Wang, 2017)",
    "threshold": "thresholding the correlations (Zhao et al., 2012)",
    "ising": "a logistic lasso of each variable on the others (Ravikumar et al., 2010)",
    "joint": "the joint graphical lasso over the groups of {groups} (Danaher et al., 2014), with the {coupling} "
    "coupling at {similarity:g} times λ, and group weights set to {group_weights!r}",
    "latent": "the latent-variable graphical lasso (Chandrasekaran et al., 2012), with a rank of {rank} at a rank "
    "penalty of {rank_penalty:.3g}",
}
ASSOCIATIONS = {
    "shrinkage": "correlations of normal scores (Liu et al., 2009)",
    "truncation": "correlations of truncated normal scores (Liu et al., 2009)",
    "spearman": "latent correlations 2 sin(πρ/6), from Spearman's ρ (Liu et al., 2012)",
    "kendall": "latent correlations from Kendall's τ, allowing for ties (Liu et al., 2012)",
    "clr": "correlations of centred log-ratios, after adding 1 to each count (Kurtz et al., 2015)",
    "mclr": "latent correlations of the non-zero counts' log-ratios, with zeros taken as truncated (Yoon et al., 2019)",
}
CRITERIA = {
    "ebic": "the extended Bayesian information criterion with γ = {gamma} (Foygel and Drton, 2010)",
    "bic": "the Bayesian information criterion",
    "aic": "Akaike's information criterion",
    "cv": "{folds}-fold cross-validation",
    "stars": "StARS, with {subsamples} subsamples and an instability of {instability} (Liu et al., 2010)",
    "ric": "the rotation information criterion (Zhao et al., 2012)",
}


def _data(study: Study, given: dict[str, Any], options: dict[str, Any]) -> Iterator[str]:
    p, problem = given["n_variables"], study.path.problem
    if options["covariance"]:
        size = f", from {given['n_samples']:,} cases" if given["n_samples"] else ""
        yield f"We analysed a covariance matrix of {p:,} variables{size}."
        return
    kind = "incomplete ones" if given["n_dropped"] == study.path.n_dropped else "others"
    dropped = f", after leaving out {given['n_dropped']:,} {kind}" if given["n_dropped"] else ""
    yield f"We analysed {p:,} variables in {given['n_rows'] - given['n_dropped']:,} cases{dropped}."
    if study.removed is not None and len(study.removed):
        rules = ", ".join(f"{count:,} {reason}" for reason, count in study.removed["reason"].value_counts().items())
        limit = f"; the least prevalence was {options['min_prevalence']:g}" if options["min_prevalence"] else ""
        yield f"Other variables had been removed: {rules}{limit}."
    if (ordinal := problem.input.preparation.settings.get("ordinal")) is not None and ordinal.any():
        mixed = f" among the {ordinal.sum()} ordinal variables, and polyserial or Pearson's for the others"
        yield f"Associations were polychoric correlations (Olsson, 1979){'' if ordinal.all() else mixed}."
    elif not problem.method.binary:
        plain = (
            "covariances" if options["standardize"] is False and not options["transform"] else "Pearson correlations"
        )
        yield f"Associations were {ASSOCIATIONS.get(options['transform'], plain)}."
    if problem.sample.overlap is not None:
        yield "Each used the cases in which both variables were observed."
        yield f"Their mean number, {given['n_samples']:,}, served as the sample size."
    if problem.sample.rarity is not None:
        yield "Pairs that shared few cases had their penalties raised in proportion."


def _estimation(study: Study, run: dict[str, Any], options: dict[str, Any]) -> Iterator[str]:
    assert study.best is not None
    best, selection, how = study.best, study.selection, ESTIMATORS.get(options["method"], options["method"])
    how = how.format(**options | best._facts())
    if options["penalize_diagonal"] is not None:
        how += f", with the diagonal {'' if options['penalize_diagonal'] else 'un'}penalised"
    if options["rule"] is not None:
        how += f", an edge needing {'both' if options['rule'] == 'and' else 'one'} of its two coefficients"
    yield f"The network was estimated in hdglasso {run['versions']['hdglasso']} by {how}."
    outcome = f"{best.n_edges:,} of {best.n_variables * (best.n_variables - 1) // 2:,} possible edges"
    if selection is None:
        yield f"The penalty was fixed at λ = {best.lam:.3g}, which gave {outcome}."
        return
    lambdas, criterion = selection.path.lambdas, CRITERIA[selection.criterion].format(**options)
    among = f" among {len(lambdas)} values from {lambdas.max():.3g} to {lambdas.min():.3g}" * (
        selection.index is not None
    )
    if hasattr(selection, "lambdas"):
        criterion = criterion.replace("Foygel and Drton, 2010", "van Borkulo et al., 2014")
        yield f"Each variable's penalty was chosen{among} by {criterion}, which gave {outcome}."
    else:
        yield f"The penalty was chosen{among} by {criterion}, which gave λ = {best.lam:.3g} and {outcome}."
    if searched := selection.details.get("searched"):
        values = ", ".join(f"{value:g}" for value in searched["values"])
        yield f"The {searched['name'].replace('_', ' ')} was chosen along with it, among {values}."
    if options["refit"]:
        yield "The chosen graph was then refitted without a penalty."


def _analyses(study: Study, run: dict[str, Any], options: dict[str, Any]) -> Iterator[str]:
    units = "subjects" if options["subject"] else "cases"
    if study.bootstrap is not None:
        yield (
            f"Accuracy was assessed by repeating the whole estimate in {study.bootstrap.n_resamples:,} bootstrap "
            f"resamples of the {units}, with 95% percentile intervals (Epskamp et al., 2018)."
        )
    if study.case_dropping is not None:
        yield (
            f"Stability was assessed in {len(study.case_dropping.correlations):,} subsamples that dropped 5% to 75% of "
            f"the {units}; the stability coefficient is the largest share at which over 95% of them correlated above "
            "0.7 with the full sample (Epskamp et al., 2018)."
        )
    if study.comparison is not None:
        yield (
            f"The {len(study.comparison.estimates)} groups of {options['compare']} were compared in "
            f"{study.comparison.n_permutations:,} permutations{' within subjects' * bool(options['subject'])}, on the "
            "largest difference of an edge and on global strength (van Borkulo et al., 2023). Tests of single edges "
            "and nodes were corrected by the step-down maximum statistic (Westfall and Young, 1993)."
        )
    if study.bootstrap or study.case_dropping or study.comparison or options["select"] in ("cv", "stars", "ric"):
        yield f"The random seed was {run['seed']}."


def describe_methods(study: Study, run: dict[str, Any]) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    options = run["options"]
    parts = _data(study, run["input"], options), _estimation(study, run, options), _analyses(study, run, options)
    paragraph = " ".join(sentence for part in parts for sentence in part)
    return paragraph, [full for short, full in REFERENCES.items() if f"({short})" in paragraph]
