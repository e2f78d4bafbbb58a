"""From parts of a list of entries, in any order and on any workers, to bundles of shards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter

import numpy as np
from distributed import Future

from rankfill.data.entries import ROWS, Array, Entries
from rankfill.execution.dask.attempt import Attempt
from rankfill.execution.dask.bundles import Bundles, bundle
from rankfill.execution.dask.graphs import Graph, Key, add
from rankfill.execution.dask.parcel import Parcel
from rankfill.execution.dask.session import Session
from rankfill.execution.shard import Shard, cut, sort_lines


def shuffled(session: Session, source: Graph, parts: Sequence[Key], axis: int, counts: Array, threads: int) -> Bundles:
    """The bundles of one axis. The tasks `parts` of the graph `source` each give a parcel of `Entries`.

    Entries keep their order within a line, as in a local sort. All is one graph, so Dask can recompute any bundle.
    """
    runs = bundle(cut(counts), int(counts.sum()), threads)
    split = partial(_split, axis, np.array([run[0] for run in runs[1:]], np.int32))
    graph = dict(source)
    splits = add(graph, "split", [(split, part) for part in parts])
    pieces = [add(graph, "piece", [(itemgetter(index), key) for key in splits]) for index in range(len(runs))]
    keys = add(graph, "bundle", [(partial(_join, axis, run), own) for run, own in zip(runs, pieces, strict=True)])

    def compute(attempt: Attempt, lost: Mapping[int, str]) -> list[Future]:
        return attempt.compute(graph, [keys[index] for index in lost])

    return Bundles(session, [(run[0], run[-1]) for run in runs], compute)


def _split(axis: int, inner_edges: Array, part: Parcel) -> list[Parcel]:
    """The entries of a part that belong to each bundle."""
    entries = part.value
    owners = np.searchsorted(inner_edges, entries.along(axis)[0], side="right")
    order = np.argsort(owners.astype(np.min_scalar_type(len(inner_edges))), kind="stable")  # a radix sort
    ends = np.cumsum(np.bincount(owners, minlength=len(inner_edges) + 1))
    return [Parcel(entries.take(chosen)) for chosen in np.split(order, ends[:-1])]


def _join(axis: int, edges: Sequence[int], pieces: Sequence[Parcel]) -> Parcel:
    """The shards of one bundle. Lines are sorted by their place in it, so the rest of the axis costs nothing."""
    entries = Entries.join([piece.value for piece in pieces])
    lines, others = entries.along(axis)
    lines -= edges[0]
    own_shape = edges[-1] - edges[0], entries.shape[1 - axis]
    own = sort_lines(Entries(lines, others, entries.values, own_shape, entries.fields), ROWS)
    whole = Shard(axis, edges[0], own.pointers, own.others, own.values, entries.shape, own.fields)
    return Parcel([whole.lines(*span) for span in pairwise(edges)])
