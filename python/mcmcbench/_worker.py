"""A worker's process. The extension module serves the harness, and calls these functions for Python's side."""

import faulthandler
import functools
import importlib
import json
import os
import pickle
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from . import _native
from ._fingerprint import fingerprint
from ._model import Model, NumPyroModel, Posterior, as_model
from ._native import Error
from ._sampler import Sampler

# The pickles of what a study in Python has among its entries, by name.
objects: dict[str, bytes] = {}


def prepare(folder: str, pickled: str | None) -> None:
    faulthandler.enable()
    # Standard input was the line to the harness.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Python takes a file that is edited within a second, and keeps its size, to be unchanged.
    sys.dont_write_bytecode = True
    for name, value in {"JAX_ENABLE_X64": "1", "JAX_CPU_ENABLE_ASYNC_DISPATCH": "0"}.items():
        os.environ.setdefault(name, value)
    for name in ("POSTERIORDB", "STANLI", "CMDSTAN", "MCMCBENCH_CACHE"):
        if os.environ.get(name):
            os.environ[name] = os.path.abspath(os.environ[name])
    if pickled is not None:
        sys.path[:], own = pickle.loads(Path(pickled).read_bytes())
        objects.update(own)
    sys.path[:] = map(os.path.abspath, [*sys.path, folder])
    os.chdir(folder)


def load_sampler(function: str, params: str) -> tuple[Sampler, str]:
    found = _find(function)
    if not callable(found):
        raise Error(f"`{function}` is a {type(found).__name__}; a sampler is a function of a target and a job")
    sampler = Sampler(found, json.loads(params))
    return sampler, json.dumps(sampler.traits() | {"code": fingerprint(found)})


def load_model(function: str, params: str) -> tuple[Posterior, str]:
    found, keywords = _find(function), json.loads(params)
    source, code = as_model(found), fingerprint(None)
    if source is None and callable(found):
        # Looked into before it is called, which may fill its caches.
        code = fingerprint(found)
        source = as_model(_call(found, keywords))
    elif keywords:
        raise Error(f"`{function}` is a model already, so it takes no `params`")
    if source is None:
        raise Error(f"`{function}` gives no model; return a PyMC or NumPyro model, or mcmcbench.Model(f, dimension)")
    whole = fingerprint([source, code["fingerprint"]])
    whole["files"] = sorted({*whole["files"], *code["files"]})
    posterior = _posterior(source)
    return posterior, json.dumps(posterior.outline() | {"code": whole})


def explain(exception: BaseException) -> tuple[str, str]:
    """An exception's message, and the part of its traceback that is not the harness's."""
    if isinstance(exception, Error):
        return str(exception), ""
    own = Path(__file__).parent
    frames = traceback.extract_tb(exception.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).parent != own] or frames
    message = "".join(traceback.format_exception_only(exception)).strip()
    return message, "".join(["Traceback (most recent call last):\n", *traceback.format_list(theirs)] if theirs else [])


def _find(function: str) -> Any:
    if function in objects:
        return pickle.loads(objects[function])
    place, colon, name = function.rpartition(":")
    if not colon:
        raise Error(f'`{function}` names no function; write "file.py:name", or give the function itself')
    module = _import_file(Path(place).resolve()) if place.endswith(".py") else importlib.import_module(place)
    if not hasattr(module, name):
        raise Error(f"{place} has no `{name}`")
    return getattr(module, name)


@functools.cache
def _import_file(path: Path) -> ModuleType:
    # As for a script, what is beside it can be imported.
    sys.path.insert(0, str(path.parent))
    name = path.stem
    known = sys.modules.get(name)
    if known is not None and getattr(known, "__file__", None) == str(path):
        return known
    while name in sys.modules:
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _call(function: Any, params: dict[str, Any]) -> Any:
    if "numpyro" not in sys.modules:
        return function(**params)
    from ._numpyro import call_or_adopt

    return call_or_adopt(function, params)


def _posterior(source: Any) -> Posterior:
    if isinstance(source, Model):
        return Posterior(source, source.function, source.names, source.bounds)
    # Neither framework is imported unless the model is one of its own.
    framework = importlib.import_module("._numpyro" if isinstance(source, NumPyroModel) else "._pymc", __package__)
    posterior: Posterior = framework.posterior(source)
    return posterior


if __name__ == "__main__":
    _native.embed(sys.executable, sys.executable, _native.__file__)
    # Functions from a notebook belong to `__main__`, whose names they must not meet.
    _native.serve(importlib.import_module("mcmcbench._worker"))
