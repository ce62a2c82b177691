"""A PyMC model as machine code, through PyTensor's Numba backend."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pymc
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.gradient import NullTypeGradError
from pytensor.graph import graph_replace, vectorize_graph
from pytensor.graph.traversal import graph_inputs

from ._model import Array, Posterior
from ._names import elements
from ._native import Error


def posterior(model: Any) -> Posterior:
    if discrete := [variable.name for variable in model.discrete_value_vars]:
        raise Error(f"the model has discrete parameters, {', '.join(discrete)}; marginalise them")
    if not model.free_RVs:
        raise Error("the model has no parameters; leave at least one free")
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        start = model.initial_point(random_seed=1)
    free = model.value_vars
    x, pieces = _flat(free, [start[value.name].shape for value in free])
    log_density = pymc.pytensorf.rewrite_pregrad(_frozen([model.logp()])[0])
    try:
        outputs = [log_density, _joined(pytensor.grad(log_density, free, disconnected_inputs="ignore"))]
    except (NotImplementedError, NullTypeGradError):
        outputs = [log_density]
    outputs = graph_replace(outputs, pieces, strict=False)
    # Its `check_bounds` is read from the model that is current.
    with model:
        compiled = pymc.pytensorf.compile([x], outputs, mode="NUMBA", on_unused_input="ignore")
    machine_code = _machine_code(compiled.vm.jit_fn, x.type.shape[0], len(outputs) == 2)

    def function(point: Array) -> Any:
        gradient, pointer = np.empty_like(point), machine_code.ctypes.argtypes[0]
        value = machine_code.ctypes(point.ctypes.data_as(pointer), gradient.ctypes.data_as(pointer))
        return (value, gradient) if len(outputs) == 2 else value

    def to_jax() -> Callable[[Any], Any]:
        from pymc.sampling.jax import get_jaxified_graph

        traced = get_jaxified_graph([x], outputs[:1])
        return lambda point: traced(point)[0]

    reported = model.free_RVs + model.deterministics
    values = graph_replace(_frozen(model.replace_rvs_by_values(reported)), pieces, strict=False)
    centre = np.concatenate([start[value.name].ravel() for value in free])
    shapes = [value.shape for value in _in_python([x], values)(centre)]
    names = [_elements(model, variable.name, shape) for variable, shape in zip(reported, shapes)]
    return Posterior(
        source=model,
        function=function,
        parameters=[name for value in free for name in elements(value.name, start[value.name].shape)],
        variables=[name for own in names for name in own],
        invertible=sum(map(len, names[: len(free)])),
        centre=centre.tolist(),
        framework="pymc",
        engine=f"PyMC {pymc.__version__}",
        to_variables=_by_rows(x, _joined(values)),
        to_parameters=_inverse(model, shapes[: len(free)]),
        address=machine_code.address,
        to_jax=to_jax,
    )


def _machine_code(jitted: Any, dimension: int, has_gradient: bool) -> Any:
    def with_gradient(point: Any, gradient: Any) -> Any:
        try:
            value, slopes = jitted(numba.carray(point, dimension))
            out = numba.carray(gradient, dimension)
            for index in range(dimension):
                out[index] = slopes[index]
            return value.item()
        except Exception:
            # Such as a matrix that has no Cholesky factor.
            return np.nan

    def without_gradient(point: Any, gradient: Any) -> Any:
        try:
            return jitted(numba.carray(point, dimension))[0].item()
        except Exception:
            return np.nan

    array = numba.types.CPointer(numba.float64)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        return numba.cfunc(numba.float64(array, array))(with_gradient if has_gradient else without_gradient)


def _inverse(model: Any, shapes: list[tuple[int, ...]]) -> Callable[[Array], Array]:
    def free(variable: Any) -> Any:
        transform = model.rvs_to_transforms[variable]
        return variable if transform is None else transform.forward(variable, *variable.owner.inputs)

    values, pieces = _flat(model.free_RVs, shapes)
    joined = _joined([free(variable) for variable in model.free_RVs])
    return _by_rows(values, _frozen([graph_replace(joined, pieces, strict=False)])[0])


def _flat(variables: list[Any], shapes: list[tuple[int, ...]]) -> tuple[Any, dict[Any, Any]]:
    """One vector, and the piece of it that stands for each of the `variables`."""
    ends = np.cumsum([math.prod(shape) for shape in shapes]).tolist()
    vector = pt.tensor("flat", shape=(ends[-1],), dtype="float64")
    pieces = [
        vector[first:end].reshape(shape) if shape else vector[first]
        for first, end, shape in zip([0, *ends], ends, shapes)
    ]
    return vector, {variable: piece.astype(variable.dtype) for variable, piece in zip(variables, pieces)}


def _joined(arrays: list[Any]) -> Any:
    return pt.concatenate([pt.as_tensor(array).ravel().astype("float64") for array in arrays])


def _frozen(graphs: list[Any]) -> list[Any]:
    """The `graphs` with their data as constants."""
    shared = [node for node in graph_inputs(graphs) if isinstance(node, SharedVariable)]
    data = {node: pt.constant(node.get_value()) for node in shared if isinstance(node.type, pt.TensorType)}
    return list(pytensor.clone_replace(graphs, data)) if data else graphs


def _in_python(inputs: list[Any], outputs: Any) -> Any:
    return pytensor.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")


def _by_rows(vector: Any, output: Any) -> Callable[[Array], Array]:
    """Whole blocks of rows go through NumPy, which is fast enough off the clock and needs no compiler."""
    rows = pt.tensor("rows", shape=(None, *vector.type.shape), dtype="float64")
    function: Callable[[Array], Array] = _in_python([rows], vectorize_graph(output, {vector: rows}))
    return function


def _elements(model: Any, name: str, shape: tuple[int, ...]) -> list[str]:
    return elements(name, shape, [model.coords.get(axis) for axis in model.named_vars_to_dims.get(name, ())])
