import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import mcmcbench

PROJECT = Path(__file__).parents[2]
GAUSSIAN = {"kind": "gaussian", "dimension": 2}


def walk(target, job, power=1):
    rng, x = np.random.default_rng(job.seed), job.init
    lp, rows = target.log_density(x), []
    for _ in range(job.warmup + job.draws):
        y = x + job.params.get("scale", 1.5) * rng.normal(size=target.dimension)
        lq = target.log_density(y)
        if np.log(rng.random()) < power * (lq - lp):
            x, lp = y, lq
        rows.append(x)
    return np.array(rows[job.warmup :])


def run(models, samplers, out=None, **keys):
    study = {"replicates": 1, "warmup": 500, "draws": 4000, "models": models, "samplers": samplers}
    return mcmcbench.run(study | keys, out)


def rows(results, ranking=0):
    return {row["setting"]: row for row in results.summary["rankings"][ranking]["settings"]}


def assert_mean(results, variable, exact):
    table = results.variables[results.variables["variable"] == variable]
    assert len(table) > 0 and (abs(table["mean"] - exact) < 4.5 * table["mcse_mean"]).all(), table


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "mcmcbench", *arguments], capture_output=True, text=True)


def children():
    return [own for task in Path(f"/proc/{os.getpid()}/task").iterdir() for own in _read(task / "children").split()]


def _read(path):
    try:
        return path.read_text()
    except OSError:
        return ""
