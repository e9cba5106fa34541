"""The entry points. Front ends use these, the public names and `_base`, and nothing else of the core."""
# ruff: noqa: F401

from hdglasso._analysis.audit import audit_precision, audit_regressions
from hdglasso._analysis.graphs import make_graph
from hdglasso._analysis.inference import entry_p_values
from hdglasso._analysis.recovery import area_under_curve, recovery_rates
from hdglasso._analysis.simulate import gaussian_sample
from hdglasso._base.compressed import compress
from hdglasso._data.binary import needs_an_order, no_then_yes
from hdglasso._data.centering import correlations_of
from hdglasso._data.cleaning import as_float, is_fraction, is_stored_zero, restore_whole_numbers, with_quiet_gaps
from hdglasso._data.containers import GENES, matrix_of_anndata, unwrapped
from hdglasso._data.frames import UNNAMED_INDEX, as_pandas
from hdglasso._data.group_labels import as_number, negative_codes, plain_spelling, spellings_of_one
from hdglasso._data.groups import check_grouped_input
from hdglasso._data.identifiers import ID_NAME, counts_up, distinct_integers
from hdglasso._data.input import Input
from hdglasso._data.intake import check_input
from hdglasso._data.level_order import reject_contradicted_orders
from hdglasso._data.lineages import RANKS, describe_nested_ranks, last_rank, ranks_of
from hdglasso._data.penalties import as_square, check_weights, with_zeros, zero_pairs
from hdglasso._data.preparation import Preparation
from hdglasso._data.sample import SampleCovariance
from hdglasso._data.tables import (
    as_data,
    as_sparse,
    labelled,
    looks_like_covariance,
    name_columns,
    numbered_categories,
    numbers_of_levels,
)
from hdglasso._data.transforms import TRANSFORMS
from hdglasso._data.transforms.clr import are_shares
from hdglasso._data.units import Variables
from hdglasso._models import MODELS
from hdglasso._models.glasso import GlassoMethod, ScreenedGlassoMethod
from hdglasso._models.joint import GROUP_WEIGHTS, JointMethod
from hdglasso._models.neighborhood import NeighborhoodMethod
from hdglasso._models.threshold import ThresholdMethod, thresholds_keeping
from hdglasso._models.tiger import TigerMethod
from hdglasso._paths.deviance import gaussian_fits
from hdglasso._paths.fitting import fit_path
from hdglasso._paths.grids import Grid, check_grid
from hdglasso._paths.method import Gaussian, Likelihood, Predictive
from hdglasso._paths.nodes import NODE_MEASURES
from hdglasso._paths.path import subpath
from hdglasso._paths.starts import check_start
from hdglasso._selection.choose import CRITERIA, check_criterion, check_selection, choose, options_of, warn_of_doubts
from hdglasso._selection.cross_validation import cross_validate
from hdglasso._selection.ric import ric_on
from hdglasso._selection.second import check_search
from hdglasso._selection.stars import stars_on, subsample_size
from hdglasso._solvers.joint import COUPLINGS
