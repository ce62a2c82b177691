"""Models as users give them, and the one form in which a worker calls them."""

import hashlib
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._names import elements
from ._native import Error

Array = NDArray[np.float64]
Bounds = tuple[float | None, float | None]


class Model:
    """A log density as a function of one flat array.

    Args:
        function: Returns the log density up to a constant, or a tuple of that and its gradient.
        dimension: The number of parameters, which are then named `x[0]`, `x[1]` and so on.
        names: In place of `dimension`, a name for each parameter.
        shapes: In place of `dimension`, arrays that lie end to end, as in `{"mu": (), "theta": 8}`.
        bounds: Lower and upper bounds by parameter or array, as in `{"tau": (0, None)}`. The function is called only
            within them, and the harness adds the Jacobian.
        name: Its label in a study; by default, the function's name.
    """

    def __init__(
        self,
        function: Callable[[Array], Any],
        dimension: int | None = None,
        *,
        names: Sequence[str] | None = None,
        shapes: Mapping[str, int | Sequence[int]] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        name: str | None = None,
    ) -> None:
        if not callable(function):
            raise Error(f"a model's function must be callable, and this is a {type(function).__name__}")
        if (names is not None and shapes is not None) or (names is None and shapes is None and dimension is None):
            raise Error("a model's parameters are not known; give one of `dimension`, `names` and `shapes`")
        if names is None:
            sizes = {"x": dimension or 0} if shapes is None else shapes
            names = [own for base, shape in sizes.items() for own in elements(base, np.ravel(shape).tolist())]
        if not names or len(set(names)) < len(names):
            raise Error("a model needs at least one parameter, and a different name for each")
        if dimension not in (None, len(names)):
            raise Error(f"`dimension` is {dimension}, but there are {len(names)} names")
        self.function, self.names = function, list(names)
        self.bounds = _bounds_of(self.names, bounds or {})
        self.name = name or getattr(function, "__name__", "model")


def _bounds_of(names: list[str], bounds: Mapping[str, Bounds]) -> list[Bounds]:
    known = {*names, *(name.partition("[")[0] for name in names)}
    checked: dict[str, Bounds] = {}
    for name, (lower, upper) in bounds.items():
        low, high = -math.inf if lower is None else float(lower), math.inf if upper is None else float(upper)
        if name not in known:
            raise Error(f"`bounds` has `{name}`, which is not a parameter")
        if not low < high:
            raise Error(f"the lower bound of `{name}` is not below its upper bound")
        checked[name] = (low if math.isfinite(low) else None, high if math.isfinite(high) else None)
    return [checked.get(name, checked.get(name.partition("[")[0], (None, None))) for name in names]


class NumPyroModel:
    """A NumPyro model with the arguments to call it with."""

    def __init__(self, model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self.model, self.args, self.kwargs = model, args, kwargs
        self.name = getattr(model, "__name__", "model")


def as_model(value: Any) -> Any:
    """The model that `value` is, or None. For a Bambi model, that is its PyMC model."""
    if "bambi" in sys.modules and isinstance(value, sys.modules["bambi"].Model):
        value.build()
        return value.backend.model
    is_pymc = "pymc" in sys.modules and isinstance(value, sys.modules["pymc"].Model)
    return value if is_pymc or isinstance(value, Model | NumPyroModel) else None


@dataclass
class Posterior:
    """A model that is ready to be called. `Outline`, in src/worker/wire.rs, says what its plain fields mean."""

    source: Any
    function: Callable[[Array], Any]
    parameters: list[str]
    bounds: list[Bounds] = field(default_factory=list)
    variables: list[str] | None = None
    invertible: int | None = None
    centre: list[float] = field(default_factory=list)
    framework: str | None = None
    engine: str | None = None
    # Each maps the rows of a matrix.
    to_variables: Callable[[Array], Array] | None = None
    to_parameters: Callable[[Array], Array] | None = None
    # Of machine code that does what `function` does: double f(const double *x, double *gradient).
    address: int | None = None
    # Gives the log density as a function that JAX can trace.
    to_jax: Callable[[], Callable[[Any], Any]] | None = None

    def outline(self) -> dict[str, Any]:
        """What the harness is told. The model is tried at a few points for that."""
        values, points = [], self._points()
        with np.errstate(all="ignore"):
            for point in points:
                try:
                    value = self.function(point.copy())
                    values.append((float(value[0]), True) if isinstance(value, tuple) else (float(value), False))
                except Exception:
                    # It is left for a run to report.
                    values.append((math.nan, False))
        # The last digits differ between processors.
        probe = hashlib.sha256(" ".join(f"{value:.9g}" for value, _ in values).encode()).hexdigest()
        plain = ["parameters", "bounds", "variables", "centre", "framework", "engine"]
        return {key: getattr(self, key) for key in plain} | {
            "probe": probe,
            "has_gradient": all(is_pair for value, is_pair in values if math.isfinite(value)),
            "invertible": self.invertible if self._is_one_to_one(points) else None,
        }

    def _points(self) -> Array:
        points = np.random.default_rng(1).uniform(-1, 1, (8, len(self.parameters))) + (self.centre or 0)
        for column, (lower, upper) in zip(points.T, self.bounds):
            if lower is not None:
                column[:] = lower + (np.exp(column) if upper is None else (upper - lower) * (column + 1) / 2)
            elif upper is not None:
                column[:] = upper - np.exp(column)
        return points

    def _is_one_to_one(self, points: Array) -> bool:
        if self.to_variables is None or self.to_parameters is None:
            return False
        try:
            back = self.to_parameters(self.to_variables(points)[:, : self.invertible])
        except NotImplementedError:
            return False
        return back.shape == points.shape and np.allclose(back, points, atol=1e-4)
