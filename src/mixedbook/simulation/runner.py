"""Running jobs' batches here, on joblib's workers or on a Dask cluster."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from os import PathLike
from typing import Any

from mixedbook.errors import InputError, unknown_name
from mixedbook.fitting.threads import quietly
from mixedbook.simulation.checks import whole_number
from mixedbook.simulation.jobs import Job, Results, joined

MAX_REPLICATES = 10_000_000
_QUIET_SECONDS = 2  # a run that ends sooner shows no progress

Batch = tuple[int, int]  # its first replicate, and how many
Chunk = tuple[int, list[Batch]]  # a job's position, and the batches that a worker is handed
Finished = tuple[int, dict[Batch, Results]]


@dataclass
class Runner:
    """How many replicates to run, from which seed, and where."""

    replicates: int
    seed: int
    jobs: int = 1
    chunk_size: int | None = None
    checkpoint: str | PathLike | None = None
    scheduler: str | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        self.replicates = whole_number("replicates", self.replicates, 1, MAX_REPLICATES)
        self.seed = whole_number("seed", self.seed, 0)
        if self.jobs != -1:
            self.jobs = whole_number("jobs (or -1 for every core)", self.jobs, 1, 1024)
        if self.chunk_size is not None:
            self.chunk_size = whole_number("chunk_size", self.chunk_size, 1)
        if not isinstance(self.checkpoint, str | PathLike | None):
            raise InputError(f"checkpoint must name a folder, not {self.checkpoint!r}.")
        if not isinstance(self.scheduler, str | None):
            raise InputError("scheduler must be an address, such as 'tcp://127.0.0.1:8786'.")

    @classmethod
    def of(cls, replicates: int, seed: int, jobs: int, options: dict[str, Any]) -> "Runner":
        for name in options.keys() - cls.__dataclass_fields__.keys():
            raise unknown_name("option", name, cls.__dataclass_fields__)
        return cls(replicates, seed, jobs, **options)

    def run(self, work: Sequence[Job]) -> list[Results]:
        """Each job's results, in the order of its replicates."""
        from tqdm import tqdm

        if not work:
            return []
        saved = None
        done: list[dict[Batch, Results]] = [{} for _ in work]
        if self.checkpoint is not None:
            from mixedbook.simulation.checkpoints import Checkpoint

            saved = [Checkpoint(self.checkpoint, job, self.seed) for job in work]
            done = [one.load(self._batches(job)) for one, job in zip(saved, work, strict=True)]
        bar = tqdm(
            total=self.replicates * len(work),
            initial=sum(count for batches in done for _, count in batches),
            unit=" replicates",
            delay=_QUIET_SECONDS,
            mininterval=0.5,
            leave=False,
            **({} if self.progress else {"disable": True}),  # by default, TQDM_DISABLE decides
        )
        try:
            with bar, closing(self._finished(work, self._chunks(work, done))) as finished:
                for position, batches in finished:
                    for batch, results in batches.items():
                        if saved:
                            saved[position].save(batch, results)
                        done[position][batch] = results
                        bar.update(batch[1])
        except KeyboardInterrupt as interruption:
            interruption.add_note(
                f"Finished replicates are in {self.checkpoint}; the same call carries on from them."
                if saved
                else "To keep finished replicates when a run is stopped, pass checkpoint=FOLDER."
            )
            raise
        return [joined([batches.pop(batch) for batch in sorted(batches)]) for batches in done]

    def _batches(self, job: Job) -> Iterator[Batch]:
        for first in range(0, self.replicates, job.batch_size):
            yield first, min(job.batch_size, self.replicates - first)

    def _chunks(self, work: Sequence[Job], done: list[dict[Batch, Results]]) -> Iterator[Chunk]:
        for position, job in enumerate(work):
            waiting = (batch for batch in self._batches(job) if batch not in done[position])
            length = -(-(self.chunk_size or 1) // job.batch_size)
            while batches := list(islice(waiting, min(length, self.replicates))):
                yield position, batches

    def _finished(
        self, work: Sequence[Job], chunks: Iterable[Chunk]
    ) -> Generator[Finished, None, None]:
        if self.scheduler is not None:
            from mixedbook.simulation.cluster import on_cluster

            calls = ((chunk[0], (self.seed, chunk)) for chunk in chunks)
            yield from on_cluster(self.scheduler, run_chunk, work, calls)
        elif self.jobs == 1:
            yield from (run_chunk(work[chunk[0]], self.seed, chunk) for chunk in chunks)
        else:
            from joblib import Parallel, delayed

            # Arrays that joblib shares through a file would reach the workers read-only.
            parallel = Parallel(self.jobs, return_as="generator_unordered", mmap_mode="c")
            yield from parallel(delayed(run_chunk)(work[c[0]], self.seed, c) for c in chunks)


def run_chunk(job: Job, seed: int, chunk: Chunk) -> Finished:
    position, batches = chunk
    with quietly():
        return position, {batch: job(seed, *batch) for batch in batches}
