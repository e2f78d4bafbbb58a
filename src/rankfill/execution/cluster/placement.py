"""Which worker works on which bundle of shards."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

_BUNDLES_A_THREAD = 4  # few enough to be cheap to schedule, and enough to share out when a worker comes or goes
_BUNDLE_ENTRIES = 8_000_000  # about 100 MB: the most that is sorted, moved or spilled in one piece


def bundle(edges: Sequence[int], entries: int, threads: int) -> list[list[int]]:
    """The edges of an axis's shards in runs of neighbours, the same number of runs for each thread."""
    shards = len(edges) - 1
    count = min(shards, threads * max(_BUNDLES_A_THREAD, math.ceil(entries / _BUNDLE_ENTRIES / threads)))
    firsts = [shards * index // count for index in range(count + 1)]
    return [list(edges[first : last + 1]) for first, last in pairwise(firsts)]


def place(holders: Sequence[Collection[str]], threads: Mapping[str, int]) -> list[str]:
    """A worker for each bundle: one that holds it already, unless that one has more than its threads' share."""
    fair = len(holders) / sum(threads.values())
    loads = dict.fromkeys(sorted(threads), 0)
    homes: dict[int, str] = {}

    def settle(index: int, choices: Collection[str]) -> None:
        homes[index] = min(choices, key=lambda worker: (loads[worker] + 1) / threads[worker])
        loads[homes[index]] += 1

    for index in sorted(range(len(holders)), key=lambda index: len(holders[index])):
        if with_room := [w for w in sorted(holders[index]) if w in loads and loads[w] < fair * threads[w]]:
            settle(index, with_room)
    for index in range(len(holders)):
        if index not in homes:
            settle(index, loads)
    return [homes[index] for index in range(len(holders))]
