"""The child process of RSession: evaluates R code through rpy2. It runs as a script, apart from hdglasso."""

import os
import pickle
from typing import Any

import numpy as np

PLAIN = """function(x) {
  plain <- function(x) if (isS4(x) || is.data.frame(x)) as.matrix(x) else if (is.factor(x)) as.character(x)
                       else if (is.list(x)) lapply(unclass(x), plain) else x
  plain(x)
}"""


def to_r(r: Any, value: Any) -> Any:
    if value is None:
        return r.NULL
    if isinstance(value, dict):
        return r.baseenv["list"](**{name: to_r(r, item) for name, item in value.items()})
    if isinstance(value, list) and value and np.ndim(value[0]) == 2:
        return r.ListSexpVector([to_r(r, item) for item in value])
    array = np.asarray(value)
    flat = array.ravel(order="F")
    if array.dtype.kind in "bU":
        vector = (r.BoolSexpVector if array.dtype == bool else r.StrSexpVector)(flat.tolist())
    else:
        vector = r.FloatSexpVector.from_memoryview(flat.astype(float).data)
    if array.ndim > 1:
        vector.do_slot_assign("dim", r.IntSexpVector(array.shape))
    return vector


def from_r(r: Any, value: Any) -> Any:
    if value.typeof == r.RTYPES.NILSXP:
        return None
    if value.typeof == r.RTYPES.VECSXP:
        items, names = [from_r(r, item) for item in value], r.baseenv["names"](value)
        return items if names.typeof == r.RTYPES.NILSXP else dict(zip(names, items))
    if value.typeof == r.RTYPES.STRSXP:
        array = np.array([str(item) for item in value])
    else:
        array = np.array(r.baseenv["as.double"](value).memoryview()) if len(value) else np.empty(0)
        array[np.isnan(array)] = np.nan  # R's NA is a signalling NaN
    if (shape := from_r(r, r.baseenv["dim"](value)) if len(value.list_attrs()) else None) is not None:
        return array.reshape(np.atleast_1d(shape).astype(int), order="F")
    return array.item() if array.size == 1 else array


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # R's own output must not mix with the replies

    def reply(*message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    try:
        import rpy2.rinterface as r

        r.initr()
    except Exception as error:
        reply(False, f"{type(error).__name__}: {error}")
        return
    reply(True, None)
    plain = r.evalr(PLAIN)
    while requests.peek(1):
        code, variables = pickle.load(requests)
        try:
            scope = r.baseenv["new.env"](parent=r.globalenv)
            for name, value in variables.items():
                scope[name] = to_r(r, value)
            reply(True, from_r(r, plain(r.baseenv["eval"](r.parse(code), scope))))
        except Exception as error:
            reply(False, " ".join(str(error).split()))


if __name__ == "__main__":
    serve()
