"""From the options that were typed to a frozen plan. Any mistake that shows without the data is refused here."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from types import MappingProxyType
from typing import Any

from hdglasso._data.transforms import TRANSFORMS
from hdglasso._io.files.options import ReadOptions
from hdglasso._models import MODELS
from hdglasso._models.model import Model
from hdglasso._selection import CRITERIA
from hdglasso._selection.criterion import Criterion
from hdglasso._selection.rule import DEFAULT, check_applies, criterion_called
from hdglasso._selection.second import check_search
from hdglasso._study.running import N_REPETITIONS, StudyPlan, fresh_seed
from hdglasso.cli._outcome import flag

FILTERS = ("min_prevalence", "min_variance", "most_variable", "drop_constant")
# The options that go to a model's function under their own names, if it takes them.
GENERAL_OPTIONS = ["n_lambdas", "lambda_min_ratio", "missing", "rule", "penalize_diagonal", "standardize", "transform"]
GENERAL_OPTIONS += ["tol", "max_iter", "groups", "variation", "adjust_depth"]
# The options that name a part of the design, with the keyword that gets it.
DESIGN = {"covariates": "covariates", "categorical": "covariates", "subject": "subjects", "weight": "sample_weight"}
DESIGN |= {"days": "days", "times": "times", "blocks": "blocks"}
ANALYSES = ("bootstrap", "case_dropping", "compare")
NEED_A_GRAPH = (*ANALYSES, "report", "node_groups", "node_attributes", "communities")

# What each preset gives the options that were not typed.
PRESETS: dict[str, dict[str, Any]] = {
    "qgraph": {
        "transform": "polychoric",
        "missing": "pairwise",
        "penalize_diagonal": False,
        "n_lambdas": 100,
        "lambda_min_ratio": 0.01,
        "select": "ebic",
    }
}

Typed = Mapping[str, Any]  # each option's value, or None if it was not given


@dataclass(frozen=True, kw_only=True)
class InputPlan:
    file: Path
    options: ReadOptions
    n_samples: int | None
    filters: Mapping[str, Any]  # the keywords of filter_variables
    min_depth: float | None
    keeps_complete_rows: bool
    counts_occasions: bool  # whether the rows are consecutive times, so that one that is left out is a gap


@dataclass(frozen=True, kw_only=True)
class ModelPlan:
    model: Model
    keywords: Mapping[str, Any]  # of its function; "groups" is the name of a column
    criterion: type[Criterion] | None
    criterion_keywords: Mapping[str, Any]  # with the values of any second penalty to search
    refit: bool


@dataclass(frozen=True, kw_only=True)
class OutputPlan:
    folder: Path
    figure_formats: Sequence[str]
    report: bool
    rds: bool
    save: bool


@dataclass(frozen=True, kw_only=True)
class Plan:
    """All that hdglasso fit will do."""

    input: InputPlan
    model: ModelPlan
    study: StudyPlan | None  # None if no graph is to be chosen
    output: OutputPlan
    compare: str | None  # the name of a column
    blocks: str | None  # the name of an attribute of the variables
    reverse: Sequence[str]
    node_groups: Sequence[str]
    node_attributes: Path | None
    seed: int
    n_threads: int | None
    progress: bool | None
    typed: Typed  # with what that implied, for the record of the run


def _own_options() -> list[str]:
    return [option.name for model in MODELS.values() for option in model.options]


def _searched(typed: Typed) -> dict[str, list[float]]:
    """The second penalties that were given several values."""
    names = MODELS[typed["method"]].method.second_penalties
    return {name: typed[name] for name in names if len(typed.get(name) or ()) > 1}


def _model_keywords(typed: Typed, model: Model) -> dict[str, Any]:
    """The library's keywords for the options that were given. One that would do nothing is an error."""
    known = model.defaults()
    keywords = {name: typed[name] for name in (*GENERAL_OPTIONS, *_own_options()) if typed.get(name) is not None}
    for name in keywords:
        if name not in known:
            raise ValueError(f"{flag(name)} does not apply to --method {model.name}")
        if typed["covariance"] and name in ("transform", "missing", "standardize"):
            raise ValueError(f"{flag(name)} applies to data, not to --covariance")
        if typed["lambdas"] and name in ("n_lambdas", "lambda_min_ratio"):
            raise ValueError(f"pass --lambdas or {flag(name)}, not both")
    if typed["n_samples"] is not None and not typed["covariance"]:
        raise ValueError("--n-samples goes with --covariance")
    if typed["covariance"] and ("cov" not in known or model.method.by_group):
        raise ValueError(f"--method {model.name} needs data, not --covariance")
    if model.method.by_group and "groups" not in keywords:
        raise ValueError(f"--method {model.name} needs --groups, the column that holds each row's group")
    for name in keywords.keys() & model.method.second_penalties:
        keywords[name] = keywords[name][0]  # selection tries the others
    if typed["lambdas"]:
        keywords["lambdas"] = typed["lambdas"]
    return keywords


def _criterion_keywords(typed: Typed) -> dict[str, Any]:
    keywords = {}
    for criterion in CRITERIA.values():
        for option in criterion.command_options:
            if typed.get(option.name) is None:
                continue
            if typed["select"] != criterion.name:
                raise ValueError(f"{flag(option.name)} goes with --select {criterion.name}")
            keywords[option.keyword] = typed[option.name]
    return keywords


def plan_model(typed: Typed) -> ModelPlan:
    model = MODELS[typed["method"]]
    keywords = _model_keywords(typed, model)
    criterion_keywords = _criterion_keywords(typed)
    criterion = CRITERIA.get(typed["select"])
    refit = typed.get("refit", False)
    if criterion is not None:
        has_rows = not typed["covariance"]
        has_size = has_rows or typed["n_samples"] is not None
        check_applies(criterion, model.method, has_rows=has_rows, has_size=has_size, refit=refit)
    elif refit:
        raise ValueError("--refit goes with --select")
    searched = _searched(typed)
    check_search(criterion, list(searched))
    return ModelPlan(
        model=model,
        keywords=MappingProxyType(keywords),
        criterion=criterion,
        criterion_keywords=MappingProxyType(criterion_keywords | searched),
        refit=refit,
    )


def plan_input(typed: Typed) -> InputPlan:
    if typed["thousands"] is not None and typed["thousands"] == typed["decimal"]:
        raise ValueError("--thousands and --decimal must differ")
    if typed["covariance"]:
        for name in (*FILTERS, "min_depth", "drop_samples", "levels", "ordinal"):
            if typed[name] not in (None, []):
                raise ValueError(f"{flag(name)} applies to data, not to --covariance")
    method = MODELS[typed["method"]].method
    for name in ("nominal", "counts"):
        if typed.get(name) and not method.mixed:
            raise ValueError(f"{flag(name)} goes with --method mixed")
    given = {each.name: typed[each.name] for each in fields(ReadOptions) if each.name in typed}
    given["groups"] = [typed[name] for name in ("compare", "groups") if typed.get(name)]
    given["covariates"] = list(dict.fromkeys([*typed.get("covariates", ()), *typed.get("categorical", ())]))
    defaults = MODELS[typed["method"]].defaults()
    given["uses_own_weight"] = "weight" in typed and "sample_weight" in defaults
    given["binary"] = method.binary
    given["mixed"] = method.mixed
    given["needs_whole_rows"] = method.binary or method.mixed or TRANSFORMS[typed["transform"]].is_log_ratio
    options = ReadOptions(**given)
    if options.sample_metadata is not None and not options.factors:
        raise ValueError("--sample-metadata goes with an option that names a column, such as --covariates or --compare")
    return InputPlan(
        file=typed["file"],
        options=options,
        n_samples=typed["n_samples"],
        filters=MappingProxyType({name: typed[name] for name in FILTERS if typed[name] is not None}),
        min_depth=typed["min_depth"],
        keeps_complete_rows=(typed["missing"] or defaults.get("missing")) == "complete",
        counts_occasions="times" in defaults and not typed.get("times"),
    )


def _check_design(typed: Typed, model: Model) -> None:
    for name, keyword in DESIGN.items():
        if typed[name] and keyword not in model.defaults():
            raise ValueError(f"{flag(name)} does not apply to --method {model.name}")
    if typed["variation"] and not typed["subject"]:
        raise ValueError("--variation goes with --subject")
    for name in ("blocks", "adjust_depth"):
        if typed[name] is not None and not TRANSFORMS[typed["transform"]].is_log_ratio:
            raise ValueError(f"{flag(name)} goes with --transform clr or mclr")


def _check_analyses(typed: Typed) -> None:
    for name in (*ANALYSES, *DESIGN):
        if typed[name] and typed["covariance"]:
            raise ValueError(f"{flag(name)} needs the samples, not --covariance")
    if typed["permutations"] and not typed["compare"]:
        raise ValueError("--permutations goes with --compare")
    if typed["subject"] and typed["subject"] == typed["compare"]:
        raise ValueError("--subject and --compare must name different columns")
    if typed["groups"] and typed["groups"] in (typed["subject"], typed["compare"]):
        raise ValueError("--groups must name another column than --subject and --compare")


def as_typed(arguments: Namespace) -> dict[str, Any]:
    typed = dict(vars(arguments))
    if typed["lambdas"]:
        typed["lambdas"] = [lam for some in typed["lambdas"] for lam in some]
    return typed


def _with_preset(typed: dict[str, Any], has_ordinal_columns: bool) -> dict[str, Any]:
    if typed["preset"] is None:
        return typed
    if typed["method"] != "glasso":
        raise ValueError(f"--preset {typed['preset']} goes with --method glasso")
    unsuited = set() if has_ordinal_columns else {"transform"}
    if typed["covariance"]:
        unsuited |= {"transform", "missing"}
    if typed["lambdas"]:
        unsuited |= {"n_lambdas", "lambda_min_ratio"}
    preset = PRESETS[typed["preset"]]
    return typed | {name: value for name, value in preset.items() if typed[name] is None and name not in unsuited}


def _with_implied(typed: dict[str, Any]) -> Typed:
    """The options, with the values that they imply for each other."""
    implied: dict[str, Any] = {}
    implied["figures"] = list(dict.fromkeys([*typed["figures"], "png"] if typed["plots"] else typed["figures"]))
    has_one_lambda = len(typed["lambdas"] or ()) == 1
    must_choose = _searched(typed) or typed["fdr"] or (any(typed[name] for name in NEED_A_GRAPH) and not has_one_lambda)
    if typed["select"] is None and must_choose:
        method = MODELS[typed["method"]].method
        offered = [option for criterion in CRITERIA.values() for option in criterion.command_options]
        keywords = [option.keyword for option in offered if typed[option.name] is not None]
        implied["select"] = criterion_called(DEFAULT, method, [*keywords, *_searched(typed)]).name
    if typed["compare"] and typed["permutations"] is None:
        implied["permutations"] = N_REPETITIONS
    if typed["seed"] is None:
        implied["seed"] = fresh_seed()
    return MappingProxyType(typed | implied)


def plan_fit(arguments: Namespace, *, has_ordinal_columns: bool = True) -> Plan:
    """Only a preset depends on the data: as qgraph does, it takes Pearson's correlations if no column is ordinal."""
    typed = _with_implied(_with_preset(as_typed(arguments), has_ordinal_columns))
    model = plan_model(typed)
    _check_analyses(typed)
    _check_design(typed, model.model)
    study = None
    if model.criterion is not None or any(typed[name] for name in NEED_A_GRAPH):
        study = StudyPlan(
            criterion=typed["select"],
            options={**model.criterion_keywords, "refit": True} if model.refit else model.criterion_keywords,
            n_bootstrap=typed["bootstrap"] or 0,
            n_case_dropping=typed["case_dropping"] or 0,
            n_permutations=typed["permutations"] or 0,
            community_method=typed["communities"] or "louvain",
            seed=typed["seed"],
            n_jobs=typed["threads"],
            progress=typed["progress"],
        )
    output = OutputPlan(
        folder=typed["out"],
        figure_formats=typed["figures"],
        report=typed["report"],
        rds=typed["rds"],
        save=typed["save"],
    )
    return Plan(
        input=plan_input(typed),
        model=model,
        study=study,
        output=output,
        compare=typed["compare"],
        blocks=typed["blocks"],
        reverse=typed["reverse"],
        node_groups=typed["node_groups"],
        node_attributes=typed["node_attributes"],
        seed=typed["seed"],
        n_threads=typed["threads"],
        progress=typed["progress"],
        typed=typed,
    )
