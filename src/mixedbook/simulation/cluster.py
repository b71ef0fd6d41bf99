"""Work on a Dask cluster, given its scheduler's address."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from mixedbook.errors import InputError

_WAIT_SECONDS = 10


def connect(address: str) -> Any:
    """A client that leaves Dask's default client alone."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs the 'cluster' extra of mixedbook.") from None
    try:
        return Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}.") from None


def on_cluster(
    address: str,
    function: Callable[..., Any],
    shared: Sequence[Any],
    calls: Iterable[tuple[int, tuple]],
) -> Iterator[Any]:
    """`function(shared[position], *arguments)` for each call, in the order in which they finish.

    Each shared object is sent once, as a task: scattered data would be lost with their worker.
    """
    import cloudpickle

    with connect(address) as client:
        from distributed import as_completed

        sent = [client.submit(cloudpickle.loads, cloudpickle.dumps(one)) for one in shared]
        waiting = (
            client.submit(function, sent[position], *arguments, pure=False)
            for position, arguments in calls
        )
        ahead = 4 * max(sum(client.nthreads().values()), 8)  # workers may yet join
        running = as_completed(islice(waiting, ahead), loop=client.loop)
        for future in running:
            running.update(islice(waiting, 1))
            yield future.result()
