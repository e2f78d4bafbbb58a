"""Clicks, weights and updates on a cluster give what they give here."""

import dask.dataframe as dd
import numpy as np
import pandas as pd

import rankfill
from rankfill.cluster import Parquet
from tests.lists.support import choices


def test_weighted_clicks_and_a_start_on_the_workers(client, tmp_path):
    users, films, stars = choices(users=60)
    frame = pd.DataFrame({"user": users, "film": films, "weight": stars - 1})
    frame.to_parquet(tmp_path / "clicks.parquet")
    here, there = None, None
    for source, weights in (
        (dd.from_pandas(frame[["user", "film"]], npartitions=2), None),
        (Parquet(tmp_path / "clicks.parquet", weights="weight"), frame.weight),
    ):
        here = rankfill.complete(rankfill.Observations.from_labels(users, films, weights=weights), start=here)
        there = rankfill.complete(source, client=client, start=there)
        np.testing.assert_array_equal(there.top(), here.top())
