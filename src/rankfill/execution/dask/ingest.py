"""Observations in long form become a matrix on the workers. The client sees only labels, counts and checksums."""

from __future__ import annotations

from functools import partial
from typing import Any

from rankfill.data.entries import COLS, ROWS
from rankfill.data.labels import Labels
from rankfill.errors import InputError
from rankfill.execution.dask import numbering
from rankfill.execution.dask.attempt import Attempt, release
from rankfill.execution.dask.graphs import add, add_tree
from rankfill.execution.dask.matrix import DaskMatrix
from rankfill.execution.dask.session import Session
from rankfill.execution.dask.shuffle import shuffled
from rankfill.execution.dask.sources import open_source

Ingested = tuple[DaskMatrix, tuple[Labels, Labels]]


def ingest(data: Any, session: Session, threads: int, read_values: numbering.ValueReader) -> Ingested:
    """The matrix and labels of a Dask DataFrame or of Parquet files, with the positions that local input would get."""
    source = open_source(data, ("row", "column", "value"))
    graph, check = source.graph, partial(numbering.check, read_values)
    parts = add(graph, "check", [(check, read) for read in source.parts])
    whole = add_tree(graph, numbering.merge, add(graph, "tally", [(numbering.tally, part) for part in parts]))

    def work(attempt: Attempt) -> Ingested:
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
        return matrix, tally.labels

    with session.released_on_error():
        return session.run(work)
