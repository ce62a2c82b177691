"""A hash of all that a function or a model holds, which is the same in every process.

A pickle will not do: it names a module's functions without their code, and it has line numbers and cell names.
"""

import dis
import functools
import hashlib
import importlib.metadata
import logging
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range)


def fingerprint(root: Any) -> dict[str, Any]:
    """The hash of `root`, and the files of the user's own modules that it reaches."""
    files: set[str] = set()
    return {"fingerprint": _digest(root, files), "files": sorted(files)}


def _digest(root: Any, files: set[str]) -> str:
    digest, waiting = hashlib.blake2b(digest_size=16), [root]
    # Each is kept, so that its id is not used again.
    seen: dict[int, tuple[int, Any]] = {}
    while waiting:
        value = waiting.pop()
        if type(value) is bytes:
            digest.update(b"%d:" % len(value) + value)
        elif type(value) in PLAIN:
            digest.update(f"{value!r},".encode(errors="replace"))
        elif id(value) in seen and type(value) is not tuple:
            digest.update(f"seen {seen[id(value)][0]},".encode())
        else:
            if type(value) is not tuple:
                seen[id(value)] = len(seen), value
            parts = list(_parts(value, files))
            waiting += [*parts, len(parts), type(value).__name__]
    return digest.hexdigest()


def _parts(value: Any, files: set[str]) -> Iterator[Any]:
    package = type(value).__module__.partition(".")[0]
    if type(value) in (list, tuple):
        yield from value
    elif type(value) is dict:
        yield from value.items()
    elif isinstance(value, set | frozenset):
        yield from sorted(_digest(member, files) for member in value)
    elif type(value) is np.ndarray:
        yield from (str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes())
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable)
    elif isinstance(value, ModuleType):
        yield from _module(value, files)
    elif isinstance(value, FunctionType):
        yield from _function(value, files)
    elif isinstance(value, type):
        is_installed = _is_installed(sys.modules.get(value.__module__))
        yield from _reference(value) if is_installed else (value.__bases__, _members(value))
    elif isinstance(value, BuiltinFunctionType):
        yield from (value.__qualname__, value.__self__)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, logging.Logger):
        yield value.name
    elif package == "pymc" and hasattr(value, "free_RVs"):
        yield from (sys.modules["pymc"], dict(value.coords), dict(value.named_vars_to_dims), value.check_bounds)
        yield [str(transform and transform.name) for transform in value.rvs_to_transforms.values()]
        yield list(value.rvs_to_initial_values.values())
        yield from _graph([*value.basic_RVs, *value.rvs_to_values.values(), *value.deterministics, *value.potentials])
    elif package == "pytensor" and hasattr(value, "owner"):
        yield from _graph([value])
    elif package in ("jax", "jaxlib") and hasattr(value, "__array__") and "key" not in str(value.dtype):
        yield np.asarray(value)
    elif _is_installed(sys.modules.get(type(value).__module__)) and _wrapped(value) is not None:
        # Compilers and caches have state of their own, which says nothing of the result.
        yield from (type(value), _wrapped(value))
    else:
        yield from _state(value)


def _wrapped(value: Any) -> Any:
    return getattr(value, "__wrapped__", None) if callable(value) else None


def _state(value: Any) -> Iterator[Any]:
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        # Locks and open files cannot be pickled.
        yield from (type(value), _members(value))
        return
    if isinstance(reduced, str):
        yield reduced
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)


def _members(owner: Any) -> dict[str, Any]:
    unwanted = {"__module__", "__doc__", "__firstlineno__", "__builtins__", "__loader__", "__spec__", "__file__"}
    unwanted |= {"__cached__", "__path__", "__slotnames__", "__annotations__", "__warningregistry__", "_abc_impl"}
    members = {name: value for name, value in getattr(owner, "__dict__", {}).items() if name not in unwanted}
    return {name: getattr(owner, name) if type(value) is classmethod else value for name, value in members.items()}


def _module(module: ModuleType, files: set[str]) -> Iterator[Any]:
    if _is_installed(module):
        yield from (module.__name__, _version(module.__name__.partition(".")[0]))
    else:
        _note_file(module, files)
        yield _members(module)


def _version(package: str) -> str:
    version = getattr(sys.modules.get(package), "__version__", None)
    return str(version or _recorded_version(package))


@functools.cache
def _recorded_version(package: str) -> str | None:
    try:
        return None if package in sys.stdlib_module_names else importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return None


def _reference(value: Any) -> Iterator[Any]:
    yield from (sys.modules.get(value.__module__), value.__qualname__)


def _function(function: FunctionType, files: set[str]) -> Iterator[Any]:
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            yield None
    if _is_installed(module):
        yield from (*_reference(function), _wrapped(function))
        return
    if module is not None and vars(module) is function.__globals__:
        _note_file(module, files)
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    instructions = [own for own in _instructions(function.__code__) if own.opname != "EXTENDED_ARG"]
    for place, instruction in enumerate(instructions):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield function.__globals__.get(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            # The two instructions before it give the number of leading dots, and the names that follow `import`.
            level, names = (own.argval for own in instructions[place - 2 : place])
            # This also keeps the import off the clock of the function's first call.
            try:
                yield __import__(instruction.argval, function.__globals__, None, names, level)
            except (ImportError, KeyError, ValueError):
                yield None


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _graph(outputs: list[Any]) -> Iterator[Any]:
    """The operations and the data of a PyTensor graph, whose nodes also hold counters and stack traces."""
    from pytensor.graph.traversal import ancestors

    nodes = list(ancestors(outputs))
    places = {node: place for place, node in enumerate(nodes)}
    for node in nodes:
        yield node.name
        if node.owner is not None:
            operation = node.owner.op
            yield from (type(operation), str(operation), [places[source] for source in node.owner.inputs])
        elif hasattr(node.type, "dtype"):
            yield node.get_value() if hasattr(node, "get_value") else getattr(node, "data", None)


def _note_file(module: ModuleType, files: set[str]) -> None:
    path = getattr(module, "__file__", None)
    if path is not None and not module.__name__.startswith("mcmcbench") and Path(path).is_file():
        files.add(str(Path(path).absolute()))


def _is_installed(module: ModuleType | None) -> bool:
    """Whether a version stands for its code. The ready-made samplers are looked into, for the peers' versions."""
    if module is None or module.__name__ in ("__main__", "mcmcbench.samplers"):
        return False
    path = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
    return path is None or module.__name__.partition(".")[0] == "mcmcbench" or _is_in_a_library(path)


@functools.cache
def _is_in_a_library(path: str) -> bool:
    is_packaged = not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)
    return is_packaged or Path(path).is_relative_to(sysconfig.get_path("stdlib"))
