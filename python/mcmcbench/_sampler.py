"""What a sampler function is given, and how its draws, time and evaluations are taken."""

import copy
import os
import random
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._model import Array
from ._native import Error, Target

Function = TypeVar("Function", bound=Callable[..., Any])

# Compiling may take a few evaluations. Any more are sampling, which is never off the clock.
MOST_EVALUATIONS_TO_COMPILE = 10


@dataclass(frozen=True)
class Traits:
    all_chains: bool = False
    ensemble: bool = False
    adds_walkers: bool = False
    needs_gradient: bool = False
    framework: str | None = None


def sampler(
    *,
    all_chains: bool = False,
    ensemble: bool = False,
    adds_walkers: bool = False,
    needs_gradient: bool = False,
    framework: Literal["pymc", "numpyro"] | None = None,
) -> Callable[[Function], Function]:
    """Marks a sampler function. One that runs a single chain on any model needs no mark.

    Args:
        all_chains: One call runs all of a run's chains, so `job.init` and the result have a first axis for them.
        ensemble: The same, and they are walkers that depend on each other, which are judged as one ensemble.
        adds_walkers: Where the study asks for fewer chains than twice the dimension, it gets four times that.
        needs_gradient: It is not applicable to a model without a gradient.
        framework: It is applicable only to the models of this framework.
    """

    def mark(function: Function) -> Function:
        traits = Traits(all_chains, ensemble, adds_walkers, needs_gradient, framework)
        vars(function)["mcmcbench_traits"] = asdict(traits)
        return function

    return mark


class Mark(NamedTuple):
    """The clocks and the counts at one moment."""

    cpu: float
    wall: float
    densities: int
    gradients: int

    @classmethod
    def now(cls, target: Target) -> "Mark":
        times = os.times()
        cpu = time.process_time() + times.children_user + times.children_system
        return cls(cpu, time.perf_counter(), *target._counts())

    def seconds_since(self, earlier: "Mark") -> tuple[float, float]:
        return self.cpu - earlier.cpu, self.wall - earlier.wall


@dataclass
class Job:
    """One call of a sampler: a chain, or all of a run's chains.

    Attributes:
        seed: Its own seed, positive and below 2³¹.
        chain: The number of its first chain, from 0.
        chains: How many chains it has.
        warmup: The iterations of warm-up.
        draws: The iterations after warm-up. The harness does any thinning.
        init: The unconstrained start that every sampler gets, with a row for each chain if it takes all.
        params: The entry's `params`.
        model: The model's label.
        cache: Lasts for all calls of this setting on this model in this worker. Keep compiled code here.
    """

    seed: int
    chain: int
    chains: int
    warmup: int
    draws: int
    init: Array
    params: dict[str, Any]
    model: str
    cache: dict[Any, Any] = field(repr=False)
    _target: Target = field(repr=False)
    _marks: dict[str, Mark] = field(default_factory=dict, repr=False)
    _reports: dict[str, Any] = field(default_factory=dict, repr=False)
    _notes: list[str] = field(default_factory=list, repr=False)

    @property
    def source(self) -> Any:
        """The PyMC model, `NumPyroModel` or `Model` behind the target, or None for a model of another kind."""
        return getattr(self._target._posterior, "source", None)

    def end_compilation(self) -> None:
        """Says that all so far was set-up, which is reported but not ranked on."""
        self._marks["compilation"] = Mark.now(self._target)

    def end_warmup(self) -> None:
        """Says that warm-up ends here, so that what follows can be ranked by itself."""
        self._marks["warmup"] = Mark.now(self._target)

    def report(
        self, *, divergent: ArrayLike | None = None, gradients: int | None = None, sampling_gradients: int | None = None
    ) -> None:
        """Gives what the harness cannot see.

        Args:
            divergent: A flag for each row of the draws.
            gradients: All evaluations of the gradient, where they did not go through the target.
            sampling_gradients: Those after warm-up, where they did not, or the end of warm-up is not marked.
        """
        given = {"divergent": divergent, "gradients": gradients, "sampling_gradients": sampling_gradients}
        self._reports |= {key: value for key, value in given.items() if value is not None}

    def jax_log_density(self) -> Callable[[Any], Any]:
        """The target's log density as a function that JAX can compile and differentiate.

        For a PyMC or NumPyro model it is traced, so `report` its gradients. Any other model is called back.
        """
        to_jax = getattr(self._target._posterior, "to_jax", None)
        if to_jax is None:
            self._notes.append("JAX calls this model back through Python, which is slow; compare by gradients")
        if "jax_log_density" not in self.cache:
            self.cache["jax_log_density"] = to_jax() if to_jax else _calling_back(self._target)
        function: Callable[[Any], Any] = self.cache["jax_log_density"]
        return function


def _calling_back(target: Target) -> Callable[[Any], Any]:
    import jax

    def evaluate(x: Any) -> Any:
        shapes = jax.ShapeDtypeStruct((), np.float64), jax.ShapeDtypeStruct(x.shape, np.float64)
        return jax.pure_callback(lambda x: target.gradient(np.asarray(x)), shapes, x, vmap_method="sequential")

    log_density = jax.custom_vjp(lambda x: evaluate(x)[0])
    log_density.defvjp(evaluate, lambda gradient, weight: (weight * gradient,))
    return lambda x: log_density(x)


@dataclass
class Outcome:
    """`Outcome`, in src/python/sampler.rs, says what these mean."""

    positions: Array
    divergent: NDArray[np.bool_] | None
    setup: tuple[float, float]
    warmup: tuple[float, float] | None
    sampling: tuple[float, float]
    notes: list[str]
    densities: int | None = None
    gradients: int | None = None
    sampling_gradients: int | None = None
    has_reported_counts: bool = False


class Sampler:
    """A function with its `params`, in a worker."""

    def __init__(self, function: Callable[[Target, Job], ArrayLike], params: dict[str, Any]) -> None:
        self.function, self.params = function, params
        self.caches: dict[Target, dict[Any, Any]] = {}

    def traits(self) -> dict[str, Any]:
        # A `functools.partial` may be marked itself, or hold a marked function.
        held = getattr(getattr(self.function, "func", None), "mcmcbench_traits", asdict(Traits()))
        return dict(getattr(self.function, "mcmcbench_traits", held))

    def call(self, target: Target, starts: list[list[float]], takes_all: bool, work: dict[str, Any]) -> Outcome:
        init, params = np.array(starts if takes_all else starts[0]), copy.deepcopy(self.params)
        cache = self.caches.setdefault(target, {})
        job = Job(**work, chains=len(starts), init=init, params=params, cache=cache, _target=target)
        # The function may change its job.
        asked = copy.copy(job)
        # So that a function which uses the global generators can be repeated too.
        random.seed(job.seed)
        np.random.seed(job.seed)
        start = Mark.now(target)
        result = self.function(target, job)
        if result is None:
            raise Error("the sampler returned nothing; return its draws")
        # JAX may still be at work until its array is read.
        rows = np.asarray(result, dtype=np.float64)
        end = Mark.now(target)

        chains = init.shape[:-1]
        positions = _checked("draws", rows, chains, asked, (target.dimension,))
        divergent = job._reports.get("divergent")
        if divergent is not None:
            divergent = _checked("divergences", np.asarray(divergent, dtype=bool), chains, asked, ())[:, -asked.draws :]
        compiled, warmed = job._marks.get("compilation", start), job._marks.get("warmup")
        if compiled.densities - start.densities > MOST_EVALUATIONS_TO_COMPILE * len(starts):
            job._notes.append("`end_compilation` is ignored, as sampling had begun before it")
            compiled = start
        if warmed is not None and warmed.wall < compiled.wall:
            raise Error("the sampler called `end_compilation` after `end_warmup`; compile everything first")
        outcome = Outcome(
            positions,
            divergent,
            setup=compiled.seconds_since(start),
            warmup=warmed.seconds_since(compiled) if warmed else None,
            sampling=end.seconds_since(warmed or compiled),
            notes=list(dict.fromkeys(job._notes)),
        )
        _count(outcome, asked, start, start if asked.warmup == 0 else warmed, end)
        return outcome


def _checked(what: str, array: Any, chains: tuple[int, ...], job: Job, width: tuple[int, ...]) -> Any:
    """The `array` with an axis for chains, if it has a row for each draw, or for each iteration."""
    without_warmup, with_warmup = ((*chains, rows, *width) for rows in (job.draws, job.warmup + job.draws))
    if array.shape not in (without_warmup, with_warmup):
        raise Error(f"the {what} have the shape {array.shape}; give {without_warmup}, or {with_warmup} with warm-up")
    return array if chains else array[np.newaxis]


def _count(outcome: Outcome, job: Job, start: Mark, warmed: Mark | None, end: Mark) -> None:
    """Gives `outcome` the evaluations that the harness counted or, if they are more, those that were reported."""
    counted, reported = end.gradients - start.gradients, int(job._reports.get("gradients", 0))
    gradients = max(counted, reported)
    densities = end.densities - start.densities + gradients - counted
    if reported <= counted and densities < job.chains * (job.warmup + job.draws) / 2:
        # Its own copy of the density would otherwise win on efficiency per evaluation.
        outcome.notes.append("most iterations did not call the target, so evaluations are not known")
        return
    outcome.densities, outcome.gradients, outcome.has_reported_counts = densities, gradients, reported > counted
    if warmed is not None and reported <= counted:
        outcome.sampling_gradients = end.gradients - warmed.gradients
    elif "sampling_gradients" in job._reports:
        outcome.sampling_gradients = min(int(job._reports["sampling_gradients"]), gradients)
