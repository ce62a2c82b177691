"""A model and a sampler to start from. The study names them."""

import numpy as np
from numpy.typing import NDArray

import mcmcbench

Array = NDArray[np.float64]


def rate(counts: list[int]) -> mcmcbench.Model:
    """Poisson counts, with an Exponential(1) prior on their rate. A PyMC model could be returned as well."""
    total, exposure = sum(counts), len(counts) + 1

    def log_density(x: Array) -> tuple[float, Array]:
        return total * np.log(x[0]) - exposure * x[0], total / x - exposure

    return mcmcbench.Model(log_density, names=["rate"], bounds={"rate": (0, None)})


def walk(target: mcmcbench.Target, job: mcmcbench.Job) -> Array:
    """One chain of random-walk Metropolis, in the unconstrained space."""
    rng, x = np.random.default_rng(job.seed), job.init
    lp, rows = target.log_density(x), []
    for _ in range(job.warmup + job.draws):
        y = x + job.params["scale"] * rng.normal(size=target.dimension)
        lq = target.log_density(y)
        if np.log(rng.random()) < lq - lp:
            x, lp = y, lq
        rows.append(x)
    return np.array(rows)
