"""Observations in long form become a matrix on the workers. The client sees only labels, counts and checksums."""

from __future__ import annotations

from functools import partial
from typing import Any

from rankfill.cluster import numbering
from rankfill.cluster.sources import Parquet, open_source
from rankfill.dataset import Dataset
from rankfill.entries import COLS, ROWS
from rankfill.errors import InputError
from rankfill.execution.cluster.attempt import Attempt, release
from rankfill.execution.cluster.graphs import add, add_tree
from rankfill.execution.cluster.matrix import DaskMatrix
from rankfill.execution.cluster.session import Session
from rankfill.execution.cluster.shuffle import shuffled
from rankfill.files.cells import Missing
from rankfill.files.options import Options


def ingest(data: Any, session: Session, threads: int) -> Dataset:
    """The dataset of a Dask DataFrame or of Parquet files, with the positions that local input would get."""
    source = open_source(data, ("row", "column", "value"))
    missing = Missing.of(Options(missing=data.missing if isinstance(data, Parquet) else None))
    graph, check = source.graph, partial(numbering.check, missing)
    parts = add(graph, "check", [(check, read) for read in source.parts])
    whole = add_tree(graph, numbering.merge, add(graph, "tally", [(numbering.tally, part) for part in parts]))

    def work(attempt: Attempt) -> Dataset:
        held = attempt.compute(graph, [whole, *parts])
        (tally,) = attempt.gather(held[:1])
        if not tally.counts[ROWS].any():
            raise InputError(f'The value column "{source.names[2]}" holds no number, so there is nothing to fit.')
        renumber = [partial(numbering.renumber, digest) for digest in tally.digests]
        placed = add(graph, "renumber", [(task, part, whole) for task, part in zip(renumber, parts, strict=True)])
        renumbered = attempt.compute(graph, placed)
        attempt.finish(renumbered[:1])  # the scheduler knows of them now, so it keeps each part until it is used
        release(held[1:])
        cores = sum(attempt.threads.values())
        sides = [shuffled(session, graph, placed, axis, tally.counts[axis], cores) for axis in (ROWS, COLS)]
        for side in sides:  # one at a time, which halves what is in flight
            side.locate(attempt)
        matrix = DaskMatrix(session, sides, (len(tally.labels[ROWS]), len(tally.labels[COLS])), threads)
        matrix.counts = tally.counts
        return Dataset(matrix, *tally.labels)

    return session.run(work)
