"""The wide benchmark has a row for every public function and estimator, in Python and in R."""

import inspect
import re
from pathlib import Path

import hdglasso as hg
from hdglasso import coding, covariance, estimators, plots, r_compat
from validation.benchmarks.wide.rows import ROWS

# These set something up, or only run other rows: `compare_with_r` is timed as the command `check`.
UNTIMED = {"set_seed", "stockdata", "compare_with_r", "use_hdglasso"}
# These reach a method of a result by the same way as `nodes`, which is timed.
METHODS_IN_R = {"graph_at", "variables", "predictability", "precision", "with_attributes", "differences", "draws"}
METHODS_IN_R |= {"community_stability", "dimensions", "write_report", "plot_centrality", "plot_differences"}


def timed(interface):
    return UNTIMED | {row.feature.partition(",")[0] for row in ROWS if row.interface == interface}


def functions_of(*modules):
    return {name for module in modules for name in module.__all__ if inspect.isfunction(getattr(module, name))}


def test_every_public_function_is_timed():
    assert functions_of(hg, coding, covariance, plots) <= timed("Python")
    assert functions_of(r_compat) <= timed("r_compat")
    assert set(estimators.__all__) - {"ConvergenceWarning"} <= timed("scikit-learn")


def test_every_function_of_the_r_package_is_timed():
    exports = Path(r_compat.__file__).with_name("rpackage").joinpath("NAMESPACE").read_text()
    names = re.findall(r"[\w.]+", " ".join(re.findall(r"export\((.*)\)", exports)))
    assert set(names) - METHODS_IN_R <= timed("R")
