"""Six PyMC models of different sorts, on simulated data."""

from typing import Any

import numpy as np
import pymc as pm


def eight_schools() -> Any:
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        pm.Normal("y", theta, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
    return model


def correlated_logistic(rows: int = 500, columns: int = 15) -> Any:
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = rng.logistic(size=rows) < x @ rng.normal(0, 0.4, columns)
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=x @ pm.Normal("beta", 0, 2.5, shape=columns), observed=y)
    return model


def varying_intercepts(rows: int = 600, groups: int = 40) -> Any:
    rng = np.random.default_rng(2)
    x, group = rng.normal(size=rows), rng.integers(groups, size=rows)
    y = 1 + 0.5 * x + rng.normal(0, 0.4, groups)[group] + rng.normal(size=rows)
    with pm.Model() as model:
        effects = pm.HalfNormal("tau", 1) * pm.Normal("z", shape=groups)
        mean = pm.Normal("intercept", 0, 5) + pm.Normal("slope", 0, 5) * x + effects[group]
        pm.Normal("y", mean, pm.HalfNormal("sigma", 2), observed=y)
    return model


def robust_line(rows: int = 200) -> Any:
    rng = np.random.default_rng(3)
    x = rng.uniform(10, 30, rows)
    y = 2 + 0.3 * x + rng.standard_t(4, rows)
    with pm.Model() as model:
        mean = pm.Normal("intercept", 0, 10) + pm.Normal("slope", 0, 2) * x
        pm.StudentT("y", nu=pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("sigma", 5), observed=y)
    return model


def growth_curve(rows: int = 60) -> Any:
    rng = np.random.default_rng(4)
    age = np.linspace(0.5, 12, rows)
    y = 3 - 2 * np.exp(-0.3 * age) + rng.normal(0, 0.1, rows)
    with pm.Model() as model:
        decay = pm.math.exp(-pm.LogNormal("rate", -1, 1) * age)
        mean = pm.Normal("limit", 3, 2) - pm.LogNormal("range", 0, 1) * decay
        pm.Normal("y", mean, pm.HalfNormal("sigma", 1), observed=y)
    return model


def smooth_counts(rows: int = 80) -> Any:
    rng = np.random.default_rng(5)
    y = rng.poisson(np.exp(1.5 + np.cumsum(rng.normal(0, 0.1, rows))))
    with pm.Model() as model:
        steps = pm.HalfNormal("scale", 0.3) * pm.Normal("z", shape=rows)
        pm.Poisson("y", pm.math.exp(pm.Normal("level", 1, 1) + steps.cumsum()), observed=y)
    return model
