"""Other libraries' samplers, as contestants. Each needs its library, and starts where every sampler starts.

Put one among a study's `samplers`, or name it in a file: `{"kind": "python", "function": "mcmcbench.samplers:nutpie"}`.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._model import Array
from ._native import Error, Target
from ._sampler import Job, sampler

__all__ = ["blackjax_mams", "blackjax_mclmc", "blackjax_nuts", "emcee", "numpyro_nuts", "nutpie", "pymc_nuts"]

# BlackJAX's microcanonical samplers use McLachlan's integrator.
GRADIENTS_PER_ISOKINETIC_STEP = 2


def _options(job: Job, **defaults: Any) -> SimpleNamespace:
    for key in job.params.keys() - defaults.keys():
        raise Error(f"unknown key `{key}` in `params`; use one of {', '.join(defaults)}")
    return SimpleNamespace(**defaults | job.params)


def _choice(key: str, value: str, choices: dict[str, Any]) -> Any:
    if value not in choices:
        raise Error(f"unknown {key} `{value}`; use one of {', '.join(choices)}")
    return choices[value]


@sampler(needs_gradient=True)
def nutpie(target: Target, job: Job) -> Array:
    """nutpie, which calls any model's density as compiled code.

    Its `params` are `metric` (`diag` or `low_rank`), `target_accept` and `max_depth`.
    """
    import nutpie
    import pyarrow
    from nutpie import _lib

    options = _options(job, metric="diag", target_accept=0.8, max_depth=10)
    dimension, (gradient, copy, own) = target.dimension, target._addresses()
    sizes: dict[str, int] = {}
    variables = _lib.PyVariable.new_variables(["x"], ["float64"], [(dimension,)], sizes, {})
    functions = _lib.LogpFunc(gradient, own, target), _lib.ExpandFunc(dimension, dimension, copy, own, target)
    model = _lib.PyMcModel(*functions, variables, dimension, sizes, {}, lambda seed: job.init, None)

    def start(settings: Any, mean: Any, cores: int, progress: Any, store: Any) -> Any:
        return _lib.PySampler.from_pymc(settings, cores, model, progress, store)

    trace = nutpie.sample(
        SimpleNamespace(n_dim=dimension, _make_sampler=start),
        tune=job.warmup,
        draws=job.draws,
        chains=1,
        cores=1,
        seed=job.seed,
        low_rank_modified_mass_matrix=_choice("metric", options.metric, {"diag": False, "low_rank": True}),
        target_accept=options.target_accept,
        maxdepth=options.max_depth,
        progress_bar=False,
        return_raw_trace=True,
    )
    values, record = (pyarrow.record_batch(chains[0]) for chains in trace.get_arrow_trace())
    steps, divergent = (record[name].to_numpy(zero_copy_only=False) for name in ("n_steps", "diverging"))
    job.report(divergent=divergent, sampling_gradients=int(steps[job.warmup :].sum()))
    return np.asarray(values["x"].flatten()).reshape(-1, dimension)


@sampler(needs_gradient=True, framework="pymc")
def pymc_nuts(target: Target, job: Job) -> Array:
    """PyMC's own NUTS, on the model as Numba compiles it. Its `params` are `target_accept` and `max_depth`."""
    import pymc
    from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt

    options, model = _options(job, target_accept=0.8, max_depth=10), job.source
    if not job.cache:
        job.cache["point"] = model.initial_point(random_seed=1)
        job.cache["density"] = model.logp_dlogp_function(model.value_vars, ravel_inputs=True, mode="NUMBA")
        job.cache["density"].set_extra_values({})
        job.cache["density"](job.init)
    names = [value.name for value in model.value_vars]
    ends = np.cumsum([job.cache["point"][name].size for name in names])
    point = {name: part.reshape(job.cache["point"][name].shape) for name, part in zip(names, np.split(job.init, ends))}
    momenta, trees = np.random.default_rng(job.seed).spawn(2)
    step = pymc.NUTS(
        model=model,
        initial_point=point,
        logp_dlogp_func=job.cache["density"],
        potential=QuadPotentialDiagAdapt(target.dimension, job.init, np.ones(target.dimension), 10, rng=momenta),
        target_accept=options.target_accept,
        max_treedepth=options.max_depth,
        rng=trees,
    )
    job.end_compilation()
    rows, divergent, gradients = [], [], []
    for iteration in range(job.warmup + job.draws):
        if iteration == job.warmup:
            step.stop_tuning()
            job.end_warmup()
        point, (record,) = step.step(point)
        rows.append(np.concatenate([point[name].ravel() for name in names]))
        divergent.append(record["diverging"])
        # It evaluates the start of each trajectory again.
        gradients.append(int(record["tree_size"]) + 1)
    job.report(divergent=divergent, gradients=sum(gradients), sampling_gradients=sum(gradients[job.warmup :]))
    return np.array(rows)


def _in_jax(
    job: Job, warm_up: Callable[[Any, Any], tuple[Any, Any]], step: Callable[[Any, Any], tuple[Any, Any]]
) -> Array:
    """Compiles both phases for these lengths, unless that is done, and runs them.

    `warm_up(key, start)` gives a state and the gradients that it took. `step(state, key)` gives the next state, and its
    position, whether it diverged and its gradients.
    """
    import jax

    def sample(key: Any, state: Any) -> Any:
        return jax.lax.scan(step, state, jax.random.split(key, job.draws))[1]

    first_key, second_key = jax.random.split(jax.random.key(job.seed))
    lengths = job.warmup, job.draws
    if lengths not in job.cache:
        lowered = jax.jit(warm_up).lower(first_key, job.init)
        job.cache[lengths] = lowered.compile(), jax.jit(sample).lower(second_key, lowered.out_info[0]).compile()
    first, second = job.cache[lengths]
    job.end_compilation()
    state, warmup_gradients = jax.block_until_ready(first(first_key, job.init))
    job.end_warmup()
    positions, divergent, gradients = map(np.asarray, second(second_key, state))
    sampling_gradients = int(gradients.sum())
    job.report(divergent=divergent, gradients=int(warmup_gradients) + sampling_gradients)
    job.report(sampling_gradients=sampling_gradients)
    return np.asarray(positions)


@sampler(needs_gradient=True)
def numpyro_nuts(target: Target, job: Job) -> Array:
    """NumPyro's NUTS. Its `params` are `metric` (`diag` or `dense`), `target_accept` and `max_depth`."""
    import jax
    import numpyro

    options, log_density = _options(job, metric="diag", target_accept=0.8, max_depth=10), job.jax_log_density()
    kernel = numpyro.infer.NUTS(
        potential_fn=lambda x: -log_density(x),
        dense_mass=_choice("metric", options.metric, {"diag": False, "dense": True}),
        target_accept_prob=options.target_accept,
        max_tree_depth=options.max_depth,
    )

    def step(state: Any, key: Any) -> tuple[Any, Any]:
        state = kernel.sample(state, (), {})
        return state, (state.z, state.diverging, state.num_steps)

    def warm_up(key: Any, start: Any) -> tuple[Any, Any]:
        state, (_, _, steps) = jax.lax.scan(step, kernel.init(key, job.warmup, start, (), {}), length=job.warmup)
        return state, steps.sum()

    return _in_jax(job, warm_up, step)


@sampler(needs_gradient=True)
def blackjax_nuts(target: Target, job: Job) -> Array:
    """BlackJAX's NUTS with window adaptation. Its `params` are as for `numpyro_nuts`."""
    import blackjax

    options, log_density = _options(job, metric="diag", target_accept=0.8, max_depth=10), job.jax_log_density()
    kernel = blackjax.nuts.build_kernel()

    def warm_up(key: Any, start: Any) -> tuple[Any, Any]:
        adaptation = blackjax.window_adaptation(
            blackjax.nuts,
            log_density,
            is_mass_matrix_diagonal=_choice("metric", options.metric, {"diag": True, "dense": False}),
            target_acceptance_rate=options.target_accept,
            max_num_doublings=options.max_depth,
        )
        (state, tuned), history = adaptation.run(key, start, job.warmup)
        return (state, tuned["step_size"], tuned["inverse_mass_matrix"]), history.info.num_integration_steps.sum()

    def step(carried: Any, key: Any) -> tuple[Any, Any]:
        state, info = kernel(key, carried[0], log_density, *carried[1:], options.max_depth)
        return (state, *carried[1:]), (state.position, info.is_divergent, info.num_integration_steps)

    return _in_jax(job, warm_up, step)


@sampler(needs_gradient=True)
def blackjax_mclmc(target: Target, job: Job) -> Array:
    """BlackJAX's microcanonical Langevin sampler, a step to a draw. It has no Metropolis test, and so a small bias.

    Its one key of `params`, `energy_variance`, trades that bias against speed.
    """
    import blackjax
    import jax

    options, log_density = _options(job, energy_variance=5e-4), job.jax_log_density()
    kernel = blackjax.mcmc.mclmc.build_kernel()

    def warm_up(key: Any, start: Any) -> tuple[Any, Any]:
        start_key, key = jax.random.split(key)
        state = blackjax.mcmc.mclmc.init(start, log_density, start_key)
        # The second phase is run a third longer than it is asked to be.
        shares = {"frac_tune1": 0.3, "frac_tune2": 0.3, "frac_tune3": 0.3}
        state, tuned, steps = blackjax.mclmc_find_L_and_step_size(
            kernel, job.warmup, state, key, log_density, desired_energy_var=options.energy_variance, **shares
        )
        return (state, tuned), GRADIENTS_PER_ISOKINETIC_STEP * steps

    def step(carried: Any, key: Any) -> tuple[Any, Any]:
        state, tuned = carried
        state, info = kernel(key, state, log_density, tuned.inverse_mass_matrix, tuned.L, tuned.step_size)
        return (state, tuned), (state.position, ~info.nonans, GRADIENTS_PER_ISOKINETIC_STEP)

    return _in_jax(job, warm_up, step)


@sampler(needs_gradient=True)
def blackjax_mams(target: Target, job: Job) -> Array:
    """BlackJAX's Metropolis-adjusted microcanonical sampler. Its `params` are `target_accept` and the mean `steps`."""
    import blackjax
    import jax

    options, log_density = _options(job, target_accept=0.9, steps=2.0), job.jax_log_density()
    algorithm = blackjax.mcmc.adjusted_mclmc_dynamic
    kernel = algorithm.build_kernel(algorithm.make_random_trajectory_length_fn(True))

    def warm_up(key: Any, start: Any) -> tuple[Any, Any]:
        start_key, key = jax.random.split(key)
        state = algorithm.init(start, log_density, start_key)
        tuning = {"frac_tune1": 1 / 3, "frac_tune2": 1 / 3, "target_num_integration_steps": options.steps}
        state, tuned, steps = blackjax.adjusted_mclmc_find_L_and_step_size(
            kernel, log_density, job.warmup, state, key, options.target_accept, **tuning
        )
        return (state, tuned), GRADIENTS_PER_ISOKINETIC_STEP * steps

    def step(carried: Any, key: Any) -> tuple[Any, Any]:
        state, tuned = carried
        path = {"inverse_mass_matrix": tuned.inverse_mass_matrix}
        path["integration_steps_params"] = (tuned.L / tuned.step_size,)
        state, info = kernel(key, state, log_density, tuned.step_size, **path)
        gradients = GRADIENTS_PER_ISOKINETIC_STEP * info.num_integration_steps
        return (state, tuned), (state.position, info.is_divergent, gradients)

    return _in_jax(job, warm_up, step)


@sampler(ensemble=True, adds_walkers=True)
def emcee(target: Target, job: Job) -> Array:
    """emcee, which evaluates half of its walkers in one call. Its one key of `params`, `move`, is `stretch` or `de`."""
    import emcee

    move = _choice("move", _options(job, move="stretch").move, {"stretch": "StretchMove", "de": "DEMove"})
    random = np.random.RandomState(job.seed)
    ensemble = emcee.EnsembleSampler(
        job.chains, target.dimension, target.log_densities, moves=getattr(emcee.moves, move)(), vectorize=True
    )
    # Walkers that all have one value of a coordinate would never leave it.
    start = job.init + 1e-4 * random.normal(size=job.init.shape) * (np.ptp(job.init, axis=0) == 0)
    state = emcee.State(start, random_state=random.get_state())
    if job.warmup > 0:
        state = ensemble.run_mcmc(state, job.warmup, skip_initial_state_check=True)
    job.end_warmup()
    ensemble.run_mcmc(state, job.draws, skip_initial_state_check=True)
    return np.asarray(ensemble.get_chain(), dtype=np.float64).swapaxes(0, 1)
