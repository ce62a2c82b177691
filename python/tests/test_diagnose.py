import json

import numpy as np
import pytest
import xarray

import mcmcbench
from support import GAUSSIAN, command, run


def test_a_fit_in_memory_gives_what_its_file_gives():
    fit = run([GAUSSIAN], [{"kind": "nuts"}], draws=500).draws("gaussian", "nuts")
    fit.sample_stats["diverging"].values[0, :40] = True
    fit.to_netcdf("fit.nc")
    printed, diagnosis = json.loads(command("diagnose", "fit.nc", "--json").stdout), mcmcbench.diagnose(fit)
    assert diagnosis.summary == printed == mcmcbench.diagnose("fit.nc").summary
    assert diagnosis.verdict == "fail" and "diverg" in repr(diagnosis) and "iframe" in diagnosis._repr_html_()


def test_arrays_of_any_type_and_layout():
    draws = np.random.default_rng(1).normal(size=(3, 2, 600, 4)).T
    table = mcmcbench.diagnose({"m": draws, "flag": draws[..., 0, 0] > 0}, warmup=100).variables
    assert list(table["variable"][[0, 1, 6]]) == ["m[0,0]", "m[0,1]", "flag"]
    assert np.allclose(table["mean"][:6], draws[:, 100:].mean(axis=(0, 1)).ravel())


def test_walkers_that_move_as_one_are_worth_one_chain():
    rng = np.random.default_rng(1)
    draws = rng.normal(size=2000) + 1e-3 * rng.normal(size=(8, 2000))
    fit = xarray.Dataset({"x": (("chain", "draw"), draws)}, attrs={"inference_library": "emcee"})
    fit.to_netcdf("fit.nc", group="posterior")
    as_chains = mcmcbench.diagnose({"x": draws}).variables["ess_bulk"][0]
    for walkers in mcmcbench.diagnose({"x": draws}, ensemble=True), *map(mcmcbench.diagnose, [fit, "fit.nc"]):
        assert as_chains / walkers.variables["ess_bulk"][0] == pytest.approx(8, abs=0.01)


@pytest.mark.parametrize("key", ["warmup", "superchains", "threads"])
def test_a_negative_count(key):
    with pytest.raises(mcmcbench.Error, match=f"{key}: -1 is out of range"):
        mcmcbench.diagnose({"a": np.ones((2, 10))}, **{key: -1})


@pytest.mark.parametrize(
    "fit, words",
    [
        ({"a": np.ones(5)}, "shape"),
        ({}, "no draws"),
        ({"a": [["x"]]}, "real numbers"),
        (3, "no draws"),
        ("no.csv", "no.csv"),
    ],
)
def test_bad_input(fit, words):
    with pytest.raises(mcmcbench.Error, match=words):
        mcmcbench.diagnose(fit)
