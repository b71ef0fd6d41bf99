"""The setting in which fits run: one BLAS thread, and no floating-point warnings.

NumPy and SciPy each bring a thread pool, and for all but very large matrices the two only get
in each other's way. One thread also makes results the same on any number of cores. Overflow is
expected at trial points, which the optimisers reject by value.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (loaded so that its pool is found)
from threadpoolctl import ThreadpoolController


@cache
def _pools() -> tuple[ThreadpoolController, int]:
    # Freeing one large block makes glibc keep its memory between temporaries. Otherwise page
    # faults take half the time of a batch.
    np.empty(30_000_000, np.uint8)
    pools = ThreadpoolController().select(user_api="blas")
    return pools, max((pool["num_threads"] for pool in pools.info()), default=1)


@contextmanager
def quietly() -> Iterator[None]:
    with _pools()[0].limit(limits=1), np.errstate(all="ignore"):
        yield


def all_threads() -> AbstractContextManager:
    pools, threads = _pools()
    return pools.limit(limits=threads)
