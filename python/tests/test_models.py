import numpy as np
import pytest

import mcmcbench
from mcmcbench import samplers
from support import assert_mean, rows, run

NUTS = {"kind": "nuts"}


def bell(centre):
    return mcmcbench.Model(lambda x: (-0.5 * (x - centre) @ (x - centre), centre - x), len(centre), name="bell")


def test_a_function_with_or_without_a_gradient():
    plain = mcmcbench.Model(lambda x: -0.5 * x @ x, shapes={"a": (), "b": (1, 2)}, name="plain")
    results = run([bell(np.array([3.0, -1.0])), plain], [NUTS, {"kind": "slice"}], draws=1000)
    assert_mean(results, "x[0]", 3)
    assert rows(results)["nuts"]["cause"] is None and "score" in rows(results)["nuts"]["checked"]
    assert "no gradient" in str(results.summary) and len(results.runs.query("status == 'done'")) == 3
    posterior = results.draws("plain", "slice").posterior
    assert posterior["b"].shape == (4, 1000, 1, 2)
    assert float(posterior["a"].mean()) == pytest.approx(results.variables.set_index("variable")["mean"]["a"])


def test_changed_data_is_not_reused():
    reused = [run([bell(np.array([centre]))], [NUTS], "out", draws=100).reused for centre in (1.0, 1.0, 1.0 + 1e-13)]
    assert reused == [0, 1, 0]


@pytest.mark.filterwarnings("ignore:.*runs failed")
def test_a_models_exception_fails_its_runs():
    def fragile(x):
        if x[0] > 2.5:
            raise OverflowError("too far")
        return -0.5 * x @ x

    results = run([mcmcbench.Model(fragile, 1), bell(np.zeros(1))], [{"kind": "slice"}])
    failed, done = results.summary["runs"]
    assert "OverflowError: too far" in str(failed) and "in fragile" in str(failed) and done["status"] == "done"


@pytest.mark.parametrize(
    "study, words",
    [
        ({"models": [{"kind": "banan"}], "samplers": [NUTS]}, "did you mean `banana`"),
        ({"models": [lambda: 3], "samplers": [NUTS]}, "gives no model"),
        ({"models": [{"kind": "python", "function": "none.py:f"}], "samplers": [NUTS]}, "cannot read"),
        ("missing.json", "cannot read missing.json"),
    ],
)
def test_bad_input_raises_the_commands_message(study, words):
    with pytest.raises(mcmcbench.Error, match=words):
        mcmcbench.run(study)


def assert_sound(results, variables):
    assert set(results.runs["status"]) == {"done"}, results.summary["runs"]
    assert {row["cause"] for row in rows(results).values()} <= {None, "short"}, results
    assert (results.runs["gradient_evaluations"] > 4000).all()
    for variable, exact in variables.items():
        assert_mean(results, variable, exact)


def test_a_pymc_model_keeps_its_names_and_its_contestants_agree_with_the_exact_answer():
    import pymc as pm

    with pm.Model(coords={"colour": ["red", "green", "blue"]}) as model:
        shares = pm.Dirichlet("shares", np.ones(3), dims="colour")
        pm.Multinomial("seen", 7, shares, observed=pm.Data("counts", [4, 2, 1]))
        pm.Deterministic("twice", 2 * pm.Gamma("rate", 3, 2))
    started = {"name": "started", "kind": "nuts", "init": {"rate": 9.0}}
    study = {"chains": 2, "draws": 1500, "replicates": 1, "models": [model]}
    study["samplers"] = [NUTS, started, samplers.nutpie, samplers.pymc_nuts, samplers.numpyro_nuts]
    results = mcmcbench.run(study, "out", threads=1)
    assert_sound(results, {"shares[red]": 0.5, "twice": 3})
    assert "score" in rows(results)["nutpie"]["checked"]
    fit = results.draws("model", "nuts")
    assert list(fit.posterior["colour"]) == ["red", "green", "blue"] and "diverging" in fit.sample_stats
    study["samplers"] = [NUTS]
    assert mcmcbench.run(study, "out", threads=1).reused == 1
    pm.set_data({"counts": [1, 2, 4]}, model=model)
    assert_mean(mcmcbench.run(study, "out", threads=1), "shares[red]", 0.2)


def test_a_bambi_model():
    import bambi
    import pandas as pd

    data = pd.DataFrame({"x": [-1.0, 0, 1] * 10, "y": [-2.1, 0.2, 1.9, -1.9, -0.2, 2.1] * 5})
    results = mcmcbench.run({"replicates": 1, "models": [bambi.Model("y ~ x", data)], "samplers": [NUTS]}, threads=1)
    assert_sound(results, {"x": 2})


def test_a_numpyro_model_and_the_samplers_in_jax():
    import numpyro
    import numpyro.distributions as dist

    def counts(y):
        rate = numpyro.sample("rate", dist.Gamma(2, 1))
        numpyro.deterministic("twice", 2 * rate)
        numpyro.sample("noise", dist.Normal().expand([4]))
        numpyro.sample("y", dist.Poisson(rate), obs=y)

    study = {"chains": 2, "draws": 2000, "replicates": 1, "models": [mcmcbench.NumPyroModel(counts, np.array([3, 5]))]}
    study["samplers"] = [NUTS, samplers.blackjax_nuts, samplers.blackjax_mams, samplers.blackjax_mclmc]
    assert_sound(mcmcbench.run(study, threads=1), {"twice": 20 / 3, "noise[3]": 0})


def test_contestants_take_the_built_in_models_that_they_can():
    study = {"chains": 2, "draws": 1500, "replicates": 1, "models": [{"kind": "gaussian", "dimension": 3}]}
    study["samplers"] = [{"function": samplers.nutpie, "params": {"metric": "low_rank"}}, samplers.numpyro_nuts]
    assert_sound(mcmcbench.run(study, threads=1), {"x[1]": 0})
    study["samplers"] = [NUTS, samplers.pymc_nuts]
    assert "only pymc models" in str(mcmcbench.run(study, threads=1).summary)
