"""A NumPyro model as a function that JAX has compiled."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.flatten_util import ravel_pytree
from numpyro.infer import util

from ._model import Array, NumPyroModel, Posterior
from ._names import elements
from ._native import Error

# JAX compiles for each shape, so rows are mapped in blocks of one size.
ROWS_AT_ONCE = 256


def posterior(source: NumPyroModel) -> Posterior:
    model, args, kwargs = source.model, source.args, source.kwargs
    start, potential, constrain, sites = util.initialize_model(
        jax.random.key(1), model, model_args=args, model_kwargs=kwargs, init_strategy=numpyro.infer.init_to_uniform
    )
    free = [name for name in sites if name in start.z]
    if not free:
        raise Error("the model has no parameters; leave at least one free")
    reported = free + [name for name, site in sites.items() if site["type"] == "deterministic"]
    _, split_free = ravel_pytree([start.z[name] for name in free])
    latent, split_latent = ravel_pytree([sites[name]["value"] for name in free])

    def log_density(x: Any) -> Any:
        return -potential(dict(zip(free, split_free(x))))

    def to_variables(x: Any) -> Any:
        values = constrain(dict(zip(free, split_free(x))))
        return jnp.concatenate([jnp.ravel(values[name]).astype(float) for name in reported])

    def to_parameters(row: Any) -> Any:
        values = util.unconstrain_fn(model, args, kwargs, dict(zip(free, split_latent(row))))
        return jnp.concatenate([jnp.ravel(values[name]) for name in free])

    # One array comes back sooner than two.
    def both(x: Any) -> Any:
        value, gradient = jax.value_and_grad(log_density)(x)
        return jnp.append(gradient, value)

    compiled = jax.jit(both)

    def function(x: Array) -> tuple[float, Array]:
        values = np.asarray(compiled(x))
        return values[-1], values[:-1]

    return Posterior(
        source=source,
        function=function,
        parameters=[own for name in free for own in elements(name, jnp.shape(start.z[name]))],
        variables=[own for name in reported for own in elements(name, jnp.shape(sites[name]["value"]))],
        invertible=len(latent),
        framework="numpyro",
        engine=f"NumPyro {numpyro.__version__}",
        to_variables=_by_rows(to_variables),
        to_parameters=_by_rows(to_parameters),
        to_jax=lambda: log_density,
    )


def call_or_adopt(function: Callable[..., Any], params: dict[str, Any]) -> Any:
    """What `function` returns or, if it has sample sites, the function itself as a model."""
    with numpyro.handlers.trace() as sites, numpyro.handlers.seed(rng_seed=1):
        result = function(**params)
    return NumPyroModel(function, **params) if any(site["type"] == "sample" for site in sites.values()) else result


def _by_rows(function: Callable[[Any], Any]) -> Callable[[Array], Array]:
    compiled = jax.jit(jax.vmap(function))

    def apply(rows: Array) -> Array:
        padded = np.pad(rows, ((0, -len(rows) % ROWS_AT_ONCE), (0, 0)), mode="edge")
        blocks = [np.asarray(compiled(block)) for block in padded.reshape(-1, ROWS_AT_ONCE, rows.shape[1])]
        return np.concatenate(blocks)[: len(rows)]

    return apply
