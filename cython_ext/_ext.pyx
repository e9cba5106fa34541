"""The compiled kernels: one module, so that the compiler sees across them, with one idea a file.

Kernels run without the GIL and report a status. Only Python warns or raises.
"""

include "primitives.pxi"
include "team.pxi"
include "source.pxi"
include "lasso.pxi"
include "lasso_pivoting.pxi"
include "gram.pxi"
include "block.pxi"
include "sweep.pxi"
include "precision.pxi"
include "certificate.pxi"
include "block_solver.pxi"
include "components.pxi"
include "short_path.pxi"
include "pairs.pxi"
include "sparse_sweep.pxi"
include "sparse_solver.pxi"
include "regression.pxi"
include "regression_paths.pxi"
include "logistic.pxi"
