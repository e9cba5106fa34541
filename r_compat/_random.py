"""R's default random stream: Mersenne Twister, inversion for normals, and rejection sampling."""

from contextvars import ContextVar

import numpy as np
from scipy.special import ndtri

from hdglasso._base.arguments import check_integer


class RStream:
    def __init__(self) -> None:
        self._bits = np.random.MT19937()

    def seed(self, seed: int) -> None:
        words, state = [], seed % 2**32
        for _ in range(51 + 624):
            state = (69069 * state + 1) % 2**32
            words.append(state)
        self._bits.state = {"bit_generator": "MT19937", "state": {"key": np.array(words[51:], np.uint32), "pos": 624}}

    def uniforms(self, count: int) -> np.ndarray:
        return np.maximum(self._bits.random_raw(count) / 2**32, 0.5 / (2**32 - 1))

    def normals(self, count: int) -> np.ndarray:
        coarse, fine = self.uniforms(2 * count).reshape(count, 2).T
        return ndtri((np.floor(2**27 * coarse) + fine) / 2**27)

    def _integer_below(self, limit: int) -> int:
        bits = (limit - 1).bit_length()
        while True:
            value = 0
            for _ in range(bits // 16 + 1):
                value = value << 16 | self._bits.random_raw() >> 16
            if (value := value % 2**bits) < limit:
                return value

    def sample(self, n: int, count: int) -> np.ndarray:
        """R's sample(n, count) - 1."""
        pool, drawn = list(range(n)), []
        for _ in range(count):
            position = self._integer_below(len(pool))
            drawn.append(pool[position])
            pool[position] = pool[-1]
            pool.pop()
        return np.array(drawn, dtype=int)


# The R package puts R's own generator here, and a comparison with R a stream of its own.
stream: ContextVar[RStream] = ContextVar("stream", default=RStream())  # noqa: B039


def set_seed(seed: int) -> None:
    """Start the stream that R's ``set.seed(seed)`` starts.

    `huge_generator` and `huge_select` draw from it. Without this call it starts from fresh entropy.

    Parameters
    ----------
    seed : int
        A 32-bit signed integer, as in R.

    Examples
    --------
    >>> from hdglasso.r_compat import huge_generator, set_seed
    >>> set_seed(1)
    >>> huge_generator(d=10, verbose=False).theta.nnz // 2  # as in R
    8
    """
    if check_integer("seed", seed, 1 - 2**31) >= 2**31:
        raise ValueError(f"seed must be below 2**31, as in R, not {seed}")
    stream.get().seed(int(seed))
