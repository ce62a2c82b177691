"""What `run` and `tune` return."""

import io
import json
import os
import tempfile
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._display import framed, progress_bar
from ._model import Array
from ._names import arrays

if TYPE_CHECKING:
    import pandas as pd

FILES = ["summary.json", "rankings.csv", "runs.csv", "variables.csv", "curves.csv", "report.html"]
# ArviZ's names for Stan's columns, and their types.
STATISTICS = {
    "lp__": ("lp", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
    "saturated__": ("reached_max_treedepth", bool),
}


def table(text: bytes) -> "pd.DataFrame":
    import pandas as pd

    labels = dict.fromkeys(["model", "setting", "variable"], str)
    return pd.read_csv(io.BytesIO(text), converters=labels)


class Results:
    """A study that has been run. It prints as the command's tables, and shows in a notebook as the report.

    Attributes:
        latex: A table of models by settings, for a paper.
        markdown: The rankings in Markdown.
        finished: The runs that were done now.
        reused: The runs that were found saved.
    """

    def __init__(
        self, native: _native.Finished, folder: Path, objects: dict[str, Any], scratch: tempfile.TemporaryDirectory[str]
    ) -> None:
        # Read at once, as another study may write to the same folder.
        self._files = {name: (folder / name).read_bytes() for name in FILES}
        # Workers that `draws` starts find the study's objects in `scratch`.
        self._native, self._objects, self._scratch = native, objects, scratch
        self.latex, self.markdown = native.latex, native.markdown
        self.finished, self.reused = native.finished, native.reused

    @cached_property
    def summary(self) -> dict[str, Any]:
        """`summary.json`."""
        return dict(json.loads(self._files["summary.json"]))

    @cached_property
    def rankings(self) -> "pd.DataFrame":
        """A row for each model and setting."""
        return table(self._files["rankings.csv"])

    @cached_property
    def runs(self) -> "pd.DataFrame":
        """A row for each run."""
        return table(self._files["runs.csv"])

    @cached_property
    def variables(self) -> "pd.DataFrame":
        """A row for each run and variable."""
        return table(self._files["variables.csv"])

    @cached_property
    def curves(self) -> "pd.DataFrame":
        """A row for each run and length, with its cost and its squared bias."""
        return table(self._files["curves.csv"])

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Writes the report, which is one HTML file."""
        Path(path).write_bytes(self._files["report.html"])

    def draws(self, model: str, setting: str, replicate: int = 1) -> Any:
        """The draws of one run, by its labels: an `InferenceData` under ArviZ 0.23, and a `DataTree` under 1.x.

        Draws are not kept, so the run is sampled again from its seeds.
        """
        import arviz
        import xarray

        with progress_bar(False) as show:
            names, chains = self._native.sample(model, setting, replicate, show)
        values = np.stack([draws for draws, _ in chains])
        self._compare(model, setting, replicate, names, values)
        axes = {"chain": np.arange(values.shape[0]), "draw": np.arange(values.shape[1])}
        named_axes = getattr(self._objects.get(model), "named_vars_to_dims", {})
        posterior = {}
        for name, (places, labels) in arrays(names).items():
            given = [*named_axes.get(name, ()), *[None] * len(labels)]
            own = {given[axis] or f"{name}_dim_{axis}": _coordinates(texts) for axis, texts in enumerate(labels)}
            array = values[:, :, places].reshape(*values.shape[:2], *map(len, labels))
            posterior[name] = xarray.DataArray(array, axes | own, [*axes, *own])
        statistics: dict[str, Any] = {
            name: (list(axes), np.array([trace[column] for _, trace in chains]).astype(kind))
            for column, (name, kind) in STATISTICS.items()
            if column in chains[0][1]
        }
        groups = {"posterior": xarray.Dataset(posterior), "sample_stats": xarray.Dataset(statistics, axes)}
        is_old = arviz.__version__.startswith("0.")
        return arviz.InferenceData(**groups) if is_old else xarray.DataTree.from_dict(groups)

    def _compare(self, model: str, setting: str, replicate: int, names: list[str], values: Array) -> None:
        rows = self.variables
        rows = rows[(rows["model"] == model) & (rows["setting"] == setting) & (rows["replicate"] == replicate)]
        means = values.mean(axis=(0, 1))[[names.index(name) for name in rows["variable"][:100]]]
        if (abs(means - rows["mean"][:100]) > 1e-6 * (rows["sd"][:100] + abs(means))).any():
            warnings.warn("these are not the draws that were judged; does the sampler use `job.seed`?", stacklevel=3)

    def __repr__(self) -> str:
        return self._native.text

    def _repr_html_(self) -> str:
        return framed(self._files["report.html"])


def _coordinates(labels: list[str]) -> list[str] | list[int]:
    return [int(label) for label in labels] if all(label.isdecimal() for label in labels) else labels


class Tuned(dict[str, Any]):
    """What `tune --json` prints."""

    def __init__(self, summary: dict[str, Any], objects: dict[str, Any]) -> None:
        super().__init__(summary)
        self._objects = objects

    @property
    def summary(self) -> dict[str, Any]:
        """The same as a plain dict."""
        return dict(self)

    @property
    def best(self) -> dict[str, dict[str, Any] | None]:
        """For each model, the entry to put among a study's `samplers`, or None if nothing passes."""

        def entry(best: dict[str, Any] | None) -> dict[str, Any] | None:
            is_object = best is not None and best.get("function") in self._objects
            return best | {"function": self._objects[best["function"]]} if best and is_object else best

        return {choice["model"]: entry(choice["best"]) for choice in self["models"]}
