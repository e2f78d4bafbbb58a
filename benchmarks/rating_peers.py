"""The tools that users have for large sparse matrices. Each fit returns its seconds and its held-out error."""

from __future__ import annotations

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.workloads import Workload
from rankfill.execution.threads import usable_cores

Result = tuple[float, float]

_RECOSYSTEM = """
library(recosystem); given <- commandArgs(TRUE); setwd(given[1])
column <- function(name, kind) readBin(name, kind, file.size(name) / 4, size = 4)
train <- data_memory(column("rows", "integer"), column("cols", "integer"), column("values", "double"))
test <- data_memory(column("test_rows", "integer"), column("test_cols", "integer"))
number <- as.numeric(given[3:6])
options <- list(loss = given[2], dim = number[1], costp_l2 = number[2], costq_l2 = number[2], niter = number[3],
                nthread = number[4], verbose = FALSE)
set.seed(1); model <- Reco()
cat(system.time(model$train(train, opts = options))[["elapsed"]])
writeBin(model$predict(test, out_memory()), "predicted")
"""


def recosystem(work: Workload, rank: int, penalty: float, passes: int, loss: str = "l2") -> Result:
    """LIBMF, on centred values. Only training is timed, from vectors in R's memory."""
    centre = np.median(work.values) if loss == "l1" else work.values.mean()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for column in ("rows", "cols", "test_rows", "test_cols"):
            getattr(work, column).astype(np.int32).tofile(folder / column)
        (work.values - centre).astype(np.float32).tofile(folder / "values")
        (folder / "fit.R").write_text(_RECOSYSTEM)
        command = ["Rscript", folder / "fit.R", folder, loss, *map(str, (rank, penalty, passes, usable_cores()))]
        seconds = float(subprocess.run(command, capture_output=True, check=True).stdout)
        return seconds, work.error(np.fromfile(folder / "predicted") + centre)


def cmfrec(work: Workload, rank: int, penalty: float, passes: int) -> Result:
    """Alternating least squares with offsets, by conjugate gradients in single precision."""
    from cmfrec import CMF

    matrix = sparse.coo_matrix((work.values.astype(np.float32), (work.rows, work.cols)), work.shape)
    model = CMF(rank, penalty, niter=passes, finalize_chol=False, precompute_for_predictions=False, verbose=False)
    start = time.perf_counter()
    model.fit(matrix)
    return time.perf_counter() - start, work.error(model.predict(work.test_rows, work.test_cols))


def myfm(work: Workload, rank: int, passes: int) -> Result:
    """A Bayesian factorisation machine on the two ids, by Gibbs sampling."""
    from myfm import MyFMRegressor

    def one_hot(rows: np.ndarray, cols: np.ndarray) -> sparse.csr_matrix:
        sides = (sparse.identity(size, format="csr")[at] for size, at in zip(work.shape, (rows, cols), strict=True))
        return sparse.hstack(list(sides), "csr")

    design, model = one_hot(work.rows, work.cols), MyFMRegressor(rank, random_seed=0)
    start = time.perf_counter()
    model.fit(design, work.values, n_iter=passes, n_kept_samples=passes - 5, group_shapes=list(work.shape))
    return time.perf_counter() - start, work.error(model.predict(one_hot(work.test_rows, work.test_cols)))
