"""Dask graphs as plain dicts, in which a task is a tuple of a function and the keys of its arguments."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable
from typing import Any

Key = tuple[str, int]
Graph = dict[Any, Any]

_FAN_IN = 8  # the results that one task merges


def add(graph: Graph, name: str, tasks: Iterable[Any]) -> list[Key]:
    """Add tasks under new keys, which no other fit on the cluster can share. Returns the keys."""
    unique = f"{name}-{uuid.uuid4().hex}"
    added = {(unique, number): task for number, task in enumerate(tasks)}
    graph.update(added)
    return list(added)


def add_tree(graph: Graph, merge: Callable[..., Any], keys: list[Key]) -> Key:
    """Add tasks that merge some results, in order, into one. Returns its key."""
    while len(keys) > 1:
        keys = add(graph, "merge", [(merge, keys[start : start + _FAN_IN]) for start in range(0, len(keys), _FAN_IN)])
    return keys[0]
