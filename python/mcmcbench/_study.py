"""`run` and `tune`, on a study that is a file, or a dict with functions and models among its entries."""

import json
import os
import pickle
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._display import progress_bar
from ._model import as_model
from ._native import Error
from ._results import Results, Tuned

PathLike = str | os.PathLike[str]
Study = Mapping[str, Any] | PathLike


def run(
    study: Study,
    out: PathLike | None = None,
    *,
    by: str = "time",
    threads: int | None = None,
    memory: str | int | None = None,
    fresh: bool = False,
    retry: bool = False,
    save_draws: Literal["csv", "stan", "parquet"] | bool = False,
    progress: bool | None = None,
) -> Results:
    """Runs a study, checks every setting's draws, and ranks those that pass.

    Args:
        study: A study file, or the same as a dict. In a dict a function may stand among `samplers`, and a PyMC or
            Bambi model, a `Model` or a `NumPyroModel` among `models`, by itself or as an entry's `function`.
        out: The results folder, whose saved runs are reused. Without one, nothing is left on disk.
        by: What the least ESS is divided by, as for `--by`.
        threads: The chains that run at once; by default, one for each core.
        memory: What runs may take together, such as "16G".
        fresh: Measure every run again.
        retry: Run again what failed or timed out.
        save_draws: Write each run's draws into the results folder, as CSV or in the format that is named.
        progress: Whether to show a bar; by default, in a notebook and on a terminal.

    Raises:
        Error: For bad input, with the command's message. A run that fails is a row of the results instead.
    """
    if save_draws and out is None:
        raise Error("`save_draws` needs a folder; give `out`")
    request = _Request(study, out, by, threads, memory)
    with progress_bar(progress) as show:
        draws_format = "csv" if save_draws is True else save_draws or None
        finished = _native.run(request.fields, fresh, retry, draws_format, show)
    for note in finished.notes:
        print(f"note: {note}", file=sys.stderr)
    results = Results(finished, request.fields["out"], request.objects, request.scratch)
    if failed := [row for row in results.summary["runs"] if row["status"] in ("failed", "timeout")]:
        warnings.warn(f"{len(failed)} runs failed or timed out; the results say why", stacklevel=2)
    return results


def tune(
    study: Study,
    budget: str | float = "1m",
    out: PathLike | None = None,
    *,
    by: str = "time",
    tool: str | None = None,
    threads: int | None = None,
    memory: str | int | None = None,
    progress: bool | None = None,
) -> Tuned:
    """Finds each model's best setting within a budget of CPU time.

    Args:
        study: As for `run`, but it needs no `samplers`.
        budget: CPU seconds for all models together, or a time such as "5m".
        tool: Search only what this tool can do, as for `--for`.

    The other arguments are as for `run`.
    """
    request = _Request(study, out, by, threads, memory)
    with progress_bar(progress) as show, request.scratch:
        return Tuned(json.loads(_native.tune(request.fields, str(budget), tool, show)), request.objects)


class _Request:
    """A study as the library takes it: JSON, and a file with the pickles of the objects that it names."""

    def __init__(
        self, study: Study, out: PathLike | None, by: str, threads: int | None, memory: str | int | None
    ) -> None:
        if not isinstance(study, Mapping | str | os.PathLike):
            raise Error(f'a study is a dict or a path, not a {type(study).__name__}; write {{"models": [...]}}')
        if threads is not None and threads < 1:
            raise Error(f"threads: {threads} is out of range; give at least 1")
        _native.embed(sys.executable, sys.executable, _native.__file__)
        self.objects: dict[str, Any] = {}
        self.scratch = tempfile.TemporaryDirectory(prefix="mcmcbench-python-")
        text = self._text(study) if isinstance(study, Mapping) else None
        self.fields: dict[str, Any] = {
            "path": "study" if isinstance(study, Mapping) else study,
            "text": text,
            "objects": self._pickle(),
            "out": Path(self.scratch.name, "results") if out is None else Path(out),
            "by": by,
            "threads": threads,
            "memory": None if memory is None else str(memory),
        }

    def _text(self, study: Mapping[str, Any]) -> str:
        lists = {key: study[key] for key in ("models", "samplers") if isinstance(study.get(key), list | tuple)}
        entries = {key: [self._entry(entry) for entry in given] for key, given in lists.items()}
        try:
            return json.dumps({**study, **entries}, default=_plain, indent=1)
        except TypeError as error:
            raise Error(f"study: {error}") from None

    def _entry(self, entry: Any) -> Any:
        if isinstance(entry, str | int | float | list | None):
            return entry
        if not isinstance(entry, Mapping):
            entry = {"function": entry}
        if "function" not in entry:
            return dict(entry)
        if isinstance(entry["function"], str):
            return {"kind": "python", **entry}
        # A Bambi model holds its caller's whole namespace, which cannot be pickled.
        model = as_model(entry["function"])
        name = self._name(entry["function"] if model is None else model)
        return {"name": name, "kind": "python", **entry, "function": name}

    def _name(self, value: Any) -> str:
        """The name under which `value` is kept: its own, unless another object has that."""
        function = getattr(value, "func", value)
        given = getattr(function, "__name__", None) or getattr(function, "name", None)
        stem = name = str(given or ("model" if not callable(value) else type(value).__name__)).replace(":", "-")
        copies = 1
        while self.objects.setdefault(name, value) is not value:
            copies += 1
            name = f"{stem}-{copies}"
        return name

    def _pickle(self) -> Path:
        import cloudpickle

        pickles = {}
        for name, value in self.objects.items():
            try:
                pickles[name] = cloudpickle.dumps(value)
            except Exception as error:
                fix = "make what cannot be pickled inside the function"
                raise Error(f"`{name}` cannot be sent to the workers: {error}; {fix}") from error
        path = Path(self.scratch.name, "objects.pickle")
        path.write_bytes(pickle.dumps((sys.path, pickles)))
        return path


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot stand in a study; a function can hold it in its closure")
