"""Saves one small fit as NAME.nc in each way that the installed ArviZ can, and prints ArviZ's summary of it."""

import json
import sys
from typing import Any

import arviz
import numpy as np

random = np.random.default_rng(1)
shape = (2, 60)
posterior = {
    "mu": random.normal(size=shape),
    "M": random.normal(size=(*shape, 2, 3)) + np.arange(6).reshape(2, 3),
    "count": random.poisson(30, size=shape),
    # These are variables, whatever their names suggest.
    "energy": random.normal(size=shape),
    "weight": random.gamma(2, size=shape),
}
statistics = {
    "diverging": np.arange(120).reshape(shape) % 20 == 0,
    "energy": random.normal(size=shape),
    "tree_depth": np.full(shape, 3),
    "lp": random.normal(size=shape),
}
labels: dict[str, Any] = {"dims": {"M": ["site", "dose"]}, "coords": {"site": ["north", "south"]}}

if arviz.__version__.startswith("0."):
    fit = arviz.from_dict(posterior=posterior, sample_stats=statistics, **labels)
    fit.to_netcdf("compressed.nc")
    fit.to_netcdf("plain.nc", compress=False)
    fit.to_dataframe().to_csv("groups.csv")
else:
    fit = arviz.from_dict({"posterior": posterior, "sample_stats": statistics}, **labels)
    packed = {"/posterior": {name: {"zlib": True, "shuffle": True, "chunksizes": (1, 25)} for name in ("mu", "count")}}
    for engine in ("netcdf4", "h5netcdf"):
        fit.to_netcdf(f"{engine}.nc", engine=engine)
        fit.to_netcdf(f"{engine}_compressed.nc", engine=engine, encoding=packed)
    fit.map_over_datasets(lambda group: group.transpose()).to_netcdf("transposed.nc")

summary: Any = arviz.summary(fit, round_to="none")
table = summary.rename(columns={"r_hat": "rhat"}, index=lambda name: name.replace(" ", ""))
energy = statistics["energy"]
e_bfmi = (np.diff(energy) ** 2).sum(axis=1) / (energy.var(axis=1) * shape[1])
variables = table[["mean", "sd", "rhat", "ess_bulk"]].to_dict("index")
json.dump({"e_bfmi": e_bfmi.tolist(), "variables": variables}, sys.stdout, indent=1)
