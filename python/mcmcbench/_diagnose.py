"""`diagnose`, on files or on a fit in memory."""

import builtins
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._display import framed
from ._names import elements
from ._native import Error
from ._results import table

if TYPE_CHECKING:
    import pandas as pd

# An array's name, its values with chain and draw as their first axes, and the labels along the others.
Variable = tuple[str, Any, list[Any]]


class Diagnosis:
    """The statistics and the verdict of one set of chains. It prints as the command's table."""

    def __init__(self, native: _native.Diagnosed) -> None:
        self._native = native

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `diagnose --json` prints."""
        return dict(json.loads(self._native.json()))

    @property
    def verdict(self) -> str:
        """`pass`, `warn` or `fail`."""
        return str(self.summary["verdict"])

    @cached_property
    def variables(self) -> "pd.DataFrame":
        """A row for each variable."""
        return table(self._native.csv())

    def __repr__(self) -> str:
        return self._native.text(100)

    def _repr_html_(self) -> str:
        return framed(self._native.html())


def diagnose(
    fit: Any,
    *,
    variables: str | Sequence[str] = (),
    warmup: int = 0,
    chain: str | None = None,
    iteration: str | None = None,
    weights: str | None = None,
    ensemble: bool = False,
    superchains: int | None = None,
    all: bool = False,
    threads: int | None = None,
) -> Diagnosis:
    """Summarises and judges draws from any program.

    Args:
        fit: A path or several, an ArviZ `InferenceData` or `DataTree`, or a dict of arrays whose first axes are chain
            and draw.
        variables: Only these names, arrays or globs.
        warmup: The draws to drop from the start of each chain.
        chain: The column or dimension that labels chains.
        iteration: The column or dimension that counts iterations.
        weights: The column that says how many draws each row stands for.
        ensemble: The chains are the walkers of an ensemble. A fit that ArviZ made from emcee says so itself.
        superchains: Judge by nested R-hat, with the chains as so many groups.
        all: Add the less usual statistics.
        threads: The most threads to use.
    """
    for key, count, least in ("warmup", warmup, 0), ("superchains", superchains, 2), ("threads", threads, 1):
        if count is not None and count < least:
            raise Error(f"{key}: {count} is out of range; give at least {least}")
    if isinstance(fit, str | os.PathLike):
        fit = [fit]
    request: dict[str, Any] = {
        "files": ["Draws in memory"],
        "names": [],
        "arrays": [],
        "chain": None,
        "iteration": None,
    }
    if isinstance(fit, list | tuple) and fit and builtins.all(isinstance(path, str | os.PathLike) for path in fit):
        request |= {"files": list(fit), "chain": chain, "iteration": iteration}
    else:
        request |= _columns(list(_variables(fit, chain or "chain", iteration or "draw")))
        ensemble = ensemble or getattr(getattr(fit, "posterior", fit), "attrs", {}).get("inference_library") == "emcee"
    chosen = [variables] if isinstance(variables, str) else list(variables)
    options = {"warmup": warmup, "weights": weights, "superchains": superchains, "all": all, "threads": threads}
    return Diagnosis(_native.diagnose(request | options | {"variables": chosen, "ensemble": ensemble}))


def _variables(fit: Any, chain: str, draw: str) -> Iterator[Variable]:
    if hasattr(fit, "posterior"):
        yield from _group(fit.posterior, chain, draw)
        for name, values, _ in _group(fit.sample_stats, chain, draw) if hasattr(fit, "sample_stats") else ():
            if column := _native.statistic_column(name):
                # Where several samplers share a model, each has a column.
                yield from ((column, own, []) for own in np.moveaxis(values.reshape(*values.shape[:2], -1), 2, 0))
    elif hasattr(fit, "data_vars"):
        yield from _group(fit, chain, draw)
    elif isinstance(fit, Mapping) and not hasattr(fit, "groups"):
        yield from ((str(name), np.asarray(values), []) for name, values in fit.items())
    else:
        fix = "give paths, a fit with a `posterior` group, or a dict of arrays"
        raise Error(f"this {type(fit).__name__} has no draws; {fix}")


def _group(group: Any, chain: str, draw: str) -> Iterator[Variable]:
    # A `DataArray` for each would take longer than the diagnosis.
    known = group.variables
    for name in group.data_vars:
        variable = known[name]
        if chain in variable.dims and draw in variable.dims:
            others = [axis for axis in variable.dims if axis not in (chain, draw)]
            values = np.transpose(variable.values, [variable.dims.index(axis) for axis in (chain, draw, *others)])
            yield str(name), values, [known[axis].values if axis in known else None for axis in others]


def _columns(variables: list[Variable]) -> dict[str, Any]:
    if not variables:
        raise Error("there are no draws; give arrays whose first axes are chain and draw")
    names, arrays, first = [], [], variables[0][1].shape[:2]
    for name, values, labels in variables:
        if values.dtype.kind not in "biuf":
            raise Error(f"`{name}` does not hold real numbers; leave it out")
        if values.ndim < 2 or values.shape[:2] != first:
            fix = "give every array the same first two axes, chain and draw"
            raise Error(f"`{name}` has the shape {values.shape}; {fix}")
        own = elements(name, values.shape[2:], labels)
        names += own
        arrays.append(values.astype(np.float64, copy=False).reshape(*first, len(own)))
    return {"names": names, "arrays": arrays}
