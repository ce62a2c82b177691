"""What the Python package adds to a density, and `diagnose` against ArviZ's `summary`. All times are CPU times."""

import time
from collections.abc import Callable
from typing import Any

import arviz
import numpy as np
import xarray

import mcmcbench

CALLS = 100_000


def cpu_seconds(work: Callable[[], Any], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def calls(target: mcmcbench.Target, job: mcmcbench.Job) -> Any:
    evaluate, x = getattr(target, job.params["method"]), job.init
    for _ in range(CALLS):
        evaluate(x)
    return np.random.default_rng(job.seed).normal(size=(job.draws, target.dimension))


def overhead() -> None:
    entry = {"function": calls, "params": {"method": {"sweep": ["log_density", "gradient"]}}}
    study = {"chains": 1, "draws": 1000, "models": [{"kind": "gaussian", "dimension": 10}], "samplers": [entry]}
    for setting, seconds in mcmcbench.run(study, threads=1).runs.groupby("setting")["sampling_seconds"]:
        print(f"{setting}: {seconds.median() / CALLS * 1e9:.0f} ns a call, with the density and the loop")


def diagnostics(draws: int, variables: int) -> None:
    posterior = xarray.Dataset(
        {"x": (("chain", "draw", "k"), np.random.default_rng(1).normal(size=(4, draws, variables)))}
    )
    fit = xarray.DataTree.from_dict({"posterior": posterior})
    arviz.summary(posterior.isel(draw=slice(100), k=slice(2)))
    ours = cpu_seconds(lambda: mcmcbench.diagnose(fit, threads=1).variables, 5)
    theirs = cpu_seconds(lambda: arviz.summary(posterior), 2)
    print(
        f"4 × {draws} × {variables}: {ours:.3f} s against {theirs:.2f} s for ArviZ {arviz.__version__}, {theirs / ours:.0f}×"
    )


if __name__ == "__main__":
    overhead()
    diagnostics(100_000, 5)
    diagnostics(1000, 1000)
