"""Real data, loaded from R's packages at run time. None of it is part of this project."""

import numpy as np

from hdglasso.r_compat import stockdata
from validation.benchmarks.workloads import clipped_returns


def stocks():
    return clipped_returns(stockdata().data)


def bfi(session):
    """The 2,436 complete answers to 25 personality items."""
    return session.run("data(bfi, package = 'psych'); na.omit(bfi[, 1:25])")


def golub(session, genes=3051):
    """38 leukaemia samples, on the genes that vary most."""
    data = session.run("data(golub, package = 'multtest'); t(golub)")
    return data[:, np.sort(np.argsort(-data.var(axis=0))[:genes])]
