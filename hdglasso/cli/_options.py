"""The options of the commands that fit a file."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hdglasso._base.arguments import check_integer, check_lambdas, check_number, check_repeats
from hdglasso._base.options import Option
from hdglasso._data.design import VARIATIONS
from hdglasso._data.lineages import RANKS
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._graph.communities import METHODS
from hdglasso._models import MODELS
from hdglasso._selection import CRITERIA
from hdglasso.cli._plan import PRESETS
from hdglasso.r_compat._huge import HUGE_NAMES

METHOD_ALIASES = {in_r: name for name, in_r in HUGE_NAMES.items()}
SWITCH = argparse.BooleanOptionalAction


def _checked(check: Callable[..., Any], *limits: Any, **options: Any) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            return check("it", int(text) if text.removeprefix("-").isdecimal() else float(text), *limits, **options)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _lambda_list(text: str) -> list[float]:
    try:
        return check_lambdas("lambdas", [float(part) for part in text.replace(",", " ").split()]).tolist()
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _delimiter(text: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(text) != 1:
        raise argparse.ArgumentTypeError("it must be one character, or tab, or space")
    return text


def _add_input_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV or TSV (also compressed), xlsx, sav, dta, xpt, npy, rds, rda, parquet, h5ad, mtx, biom or qza",
    )
    add = parser.add_argument_group("input").add_argument
    add("--covariance", "--cov", action="store_true", help="the file is a covariance or correlation matrix")
    add("--n-samples", type=_checked(check_integer, 2), metavar="N", help="the sample size behind --covariance")
    add("--transpose", action=SWITCH, help="variables are in rows (default: only in a QIIME table)")
    add("--exclude", nargs="+", action="extend", default=[], metavar="NAME", help="variables or columns to leave out")
    add("--variables", nargs="+", action="extend", default=[], metavar="NAME",
        help="the only variables to use; FIRST:LAST is a run of them")  # fmt: skip
    add("--header", action=SWITCH, help="whether the first row holds names (default: look)")
    add("--row-names", action=SWITCH, help="whether the first column holds row names (default: look)")
    add("--delimiter", type=_delimiter, metavar="CHAR", help="a character, tab or space (default: look)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or , (default: look)")
    add("--thousands", type=_delimiter, choices=[".", ",", "'", " "], metavar="MARK", help=". or , or ' or space")
    add(
        "--encoding",
        default="utf-8-sig",
        metavar="NAME",
        help="of text, SPSS, Stata and SAS files (default: UTF-8, or their own)",
    )
    add("--sheet", metavar="NAME", help="the sheet of an xlsx file")
    add("--object", metavar="NAME", help="the table of an rda file")
    add("--layer", metavar="NAME", help="of an h5ad file (default: X)")
    add("--feature-types", nargs="+", action="extend", default=[], metavar="TYPE",
        help="of a 10x matrix (default: 'Gene Expression')")  # fmt: skip
    add("--taxon-rank", choices=["domain", *RANKS, "strain"], metavar="RANK",
        help="keep only the variables whose lineage ends at this rank, such as genus")  # fmt: skip
    add("--levels", nargs="+", action="extend", default=[], metavar="[NAMES=]A,B,C",
        help="the order of levels, lowest first; without NAMES, of every variable that has no others")  # fmt: skip
    add("--ordinal", nargs="+", action="extend", default=[], metavar="NAME",
        help="variables whose numbers are ordered levels; FIRST:LAST is a run of them")  # fmt: skip
    add("--drop-samples", nargs="+", action="extend", default=[], metavar="NAME",
        help="samples to leave out, by name or, if they have none, by number from 1")  # fmt: skip
    add("--min-depth", type=_checked(check_number, above=True), metavar="N",
        help="leave out the samples whose counts sum to less, and those that the filters empty")  # fmt: skip
    add("--skip-rows", type=_checked(check_integer, 0), default=0, metavar="N", help="lines to skip at the top")
    add("--drop-lines", type=_checked(check_integer), nargs="+", action="extend", default=[], metavar="N",
        help="lines to leave out, such as a second header or a total; the file's first is 1")  # fmt: skip
    add("--na-values", nargs="+", action="extend", default=[], metavar="CODE",
        help="more codes for a missing value, such as -99, or NAME=9 for one variable")  # fmt: skip
    add("--as-data", action="store_true", help="read what looks like a summary, an id or a code as data, with a note")
    add = parser.add_argument_group("filters", "Each also removes the constant variables.").add_argument
    add("--min-prevalence", type=_checked(check_number, 0, 1), metavar="SHARE", help="of samples that are not zero")
    add("--min-variance", type=_checked(check_number), metavar="V", help="of the values as they are in the file")
    add("--most-variable", type=_checked(check_integer, 2), metavar="N", help="keep only so many")
    add("--drop-constant", action="store_const", const=True, help="remove the variables that have a single value")


def _add_model_options(parser: argparse.ArgumentParser, methods: list[str]) -> Any:
    add = parser.add_argument_group("model").add_argument
    add("--method", type=lambda name: METHOD_ALIASES.get(name, name), choices=methods, default="glasso",
        help="default: glasso; R's names mb and ct also work")  # fmt: skip
    add("--lambdas", type=_lambda_list, nargs="+", metavar="L", help="the penalties, apart by spaces or commas")
    add("--n-lambdas", type=_checked(check_repeats), metavar="N", help="the length of the grid (default: 10)")
    add("--lambda-min-ratio", type=_checked(check_number, 0, 1, above=True), metavar="R",
        help="the grid's last value over its first (default: 0.1; higher for many variables)")  # fmt: skip
    add("--rule", choices=["or", "and"], help="how two regressions make an edge (default: or; and for ising and mixed)")
    add("--penalize-diagonal", action=SWITCH, help="for glasso (default: yes)")
    add("--transform", "--nonparanormal", "--npn", nargs="?", const="shrinkage", choices=[*filter(None, TRANSFORMS)],
        help="polychoric for ordinal items, clr or mclr for counts, or a nonparanormal (alone: shrinkage)")  # fmt: skip
    add("--missing", choices=["error", "pairwise", "complete"], help="what to do about missing values (default: error)")
    return add


def _add_selection_options(parser: argparse.ArgumentParser, criteria: list[str]) -> Any:
    add = parser.add_argument_group("selection").add_argument
    add("--select", "--criterion", choices=criteria, help="choose one graph by this criterion")
    for name in criteria:
        for option in CRITERIA[name].command_options:
            _add_option(add, option, name)
    return add


def _add_option(add: Any, option: Option, owner: str, **more: Any) -> None:
    kind = {"choices": option.choices} if option.check is None else {"type": _checked(option.check)}
    add(
        f"--{option.name.replace('_', '-')}", metavar=option.metavar, help=f"for {owner}: {option.help}", **kind, **more
    )


def _add_own_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("options of one model", "Among several values, --select chooses.").add_argument
    grouped = ", ".join(name for name, model in MODELS.items() if model.method.by_group)
    add("--groups", metavar="COLUMN", help=f"for {grouped}: the column that holds each row's group")
    add("--nominal", nargs="+", action="extend", default=[], metavar="NAME",
        help="for mixed: variables whose numbers are levels without an order; text needs no mention")  # fmt: skip
    add("--counts", nargs="+", action="extend", default=[], metavar="NAME", help="for mixed: variables that are counts")
    for model in MODELS.values():
        for option in model.options:
            _add_option(add, option, model.name, nargs="+" if option.name in model.method.second_penalties else None)


def _add_design_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("design", "The columns that these name are no variables.").add_argument
    add("--covariates", nargs="+", action="extend", default=[], metavar="COLUMN",
        help="adjust every variable for these; one of text gets a mean for each level")  # fmt: skip
    add("--categorical", nargs="+", action="extend", default=[], metavar="COLUMN",
        help="covariates whose numbers are levels, such as batches")  # fmt: skip
    add("--subject", "--subjects", metavar="COLUMN", help="whose each row is, where subjects have several")
    add("--variation", choices=VARIATIONS, help="with --subject: what the graph is of (default: within)")
    add("--weight", "--sample-weight", metavar="COLUMN", help="each row's weight (default: that of an SPSS file)")
    add("--days", metavar="COLUMN", help="for lagged effects: each row's day, which no lag crosses")
    add("--times", metavar="COLUMN", help="for lagged effects: each row's number in its day, so that gaps show")
    add("--blocks", metavar="ATTRIBUTE", help="for clr and mclr: each variable's table, such as its kingdom")
    add("--adjust-depth", action=SWITCH, help="for clr and mclr: adjust for each sample's depth (default: yes)")
    add("--sample-metadata", "--metadata", type=Path, metavar="FILE",
        help="a table with a row for each sample, for these columns and those of --compare and --groups")  # fmt: skip


def add_fit_options(parser: argparse.ArgumentParser) -> None:
    _add_input_options(parser)
    add = _add_model_options(parser, list(MODELS))
    add("--preset", choices=list(PRESETS), help="qgraph: the network of its EBICglasso on cor_auto's correlations")
    add("--standardize", action=SWITCH, help="for glasso: use correlations, not covariances (default: yes)")
    add("--reverse", nargs="+", action="extend", default=[], metavar="NAME",
        help="reverse-keyed items, which are turned round first")  # fmt: skip
    add("--tol", type=_checked(check_number, above=True), help="the largest optimality residual (default: 1e-5)")
    add("--max-iter", type=_checked(check_integer), metavar="N", help="the most sweeps (default: 10000)")
    _add_design_options(parser)
    _add_own_options(parser)
    add = _add_selection_options(parser, list(CRITERIA))
    add("--refit", action="store_true", help="refit the chosen graph without a penalty")
    add("--seed", type=_checked(check_integer, 0), help="default: a fresh one, recorded in run.json")
    add = parser.add_argument_group(
        "study", "Without --select, these choose by the model's default criterion."
    ).add_argument
    add("--bootstrap", type=_checked(check_repeats), nargs="?", const=1000, metavar="N",
        help="intervals and difference tests, from N resamples (default: 1000)")  # fmt: skip
    add("--case-dropping", type=_checked(check_repeats, 10), nargs="?", const=1000, metavar="N",
        help="stability coefficients, from N subsamples (default: 1000)")  # fmt: skip
    add("--compare", metavar="COLUMN", help="test whether the groups in this column have the same network")
    add("--permutations", type=_checked(check_repeats), metavar="N", help="for --compare (default: 1000)")
    add("--node-groups", nargs="+", action="extend", default=[], metavar="GROUP=NAMES",
        help="for colours and bridges, as in Mood=m1:m5 Sleep=s1,s2; or a file of variables and groups")  # fmt: skip
    add("--communities", choices=METHODS, help="how to find the nodes' communities (default: louvain)")
    add("--node-attributes", type=Path, metavar="FILE", help="a table of facts about the variables, such as a taxonomy")
    add("--report", action="store_true", help="also write report.html, with figures, tables and a methods paragraph")
    add = parser.add_argument_group("output").add_argument
    add("--out", "-o", type=Path, required=True, metavar="DIR", help="the folder to write")
    add("--figures", nargs="+", action="extend", default=[], type=str.lower, choices=["pdf", "svg", "png"],
        help="also write every figure in these formats")  # fmt: skip
    add("--plots", "--plot", action="store_true", help="the same as --figures png")
    add("--save", action="store_true", help="also write fit.npz, for hdglasso.load; it holds no rows of data")
    add("--rds", action="store_true", help="also write path.rds, for R's huge")
    add("--threads", type=_checked(check_integer), metavar="N", help="default: all cores")
    add("--progress", action=SWITCH, help="show progress on standard error (default: on long work)")


def add_check_options(parser: argparse.ArgumentParser) -> None:
    _add_input_options(parser)
    _add_model_options(parser, list(HUGE_NAMES))
    add = _add_selection_options(parser, ["ebic", "bic", "stars", "ric"])
    add("--seed", type=_checked(check_integer, 0), help="for stars and ric, as R's set.seed takes it (default: 1)")
    add = parser.add_argument_group("comparison").add_argument
    add("--package", choices=["glasso", "huge", "qgraph"], help="the R package (default: one that can do the job)")
    add("--timeout", type=_checked(check_number, above=True), default=120, metavar="SECONDS",
        help="for each call of R (default: 120)")  # fmt: skip
    add("--report", "--out", type=Path, metavar="FILE", help="save the report as FILE.md or FILE.json")
