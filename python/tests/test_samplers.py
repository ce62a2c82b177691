import ctypes
import functools
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import mcmcbench
from support import GAUSSIAN, assert_mean, children, rows, run, walk


def test_a_right_sampler_passes_with_counted_evaluations_and_a_wrong_one_does_not():
    def too_wide(target, job):
        return walk(target, job, power=0.6)

    results = run([GAUSSIAN], [{"kind": "nuts"}, walk, too_wide])
    assert [rows(results)[name]["cause"] for name in ("nuts", "walk", "too_wide")] == [None, None, "wrong"]
    own = results.runs.set_index("setting").loc["walk"]
    assert (own["density_evaluations"], own["gradient_evaluations"]) == (4 * 4501, 0)
    assert rows(results)["walk"]["clock"] == "worker"
    assert "iframe" in results._repr_html_() and "walk" in repr(results) and "tabular" in results.latex
    assert len(results.rankings) == 3 and len(results.curves) > 3 and not children()


def test_a_sampler_gets_stan_and_python_models_with_their_bounds():
    Path("rate.stan").write_text("parameters { real<lower=0> rate; } model { rate ~ gamma(3, 2); }")
    own = mcmcbench.Model(lambda x: 2 * np.log(x[0]) - 2 * x[0], names=["rate"], bounds={"rate": (0, None)})
    results = run([{"kind": "stan", "program": "rate.stan"}, own], [walk, {"kind": "slice"}], thin=2)
    assert list(results.runs["status"]) == ["done"] * 4
    assert_mean(results, "rate", 1.5)


def test_marks_and_reports_are_taken():
    def marked(target, job):
        end = time.process_time() + 0.05
        while time.process_time() < end:
            pass
        job.end_compilation()
        for iteration in range(job.warmup + job.draws):
            if iteration == job.warmup:
                job.end_warmup()
            target.gradient(job.init)
        job.report(divergent=np.arange(job.draws) % 10 == 0)
        return np.random.default_rng(job.seed).normal(size=(job.draws, 2))

    def by_heart(target, job):
        target.gradient(job.init)
        return np.random.default_rng(job.seed).normal(size=(job.draws, 2))

    results = run([GAUSSIAN], [marked, by_heart])
    first, second = results.summary["runs"]
    assert first["evaluations"] == {"density": 18000, "gradient": 18000, "sampling_gradient": 16000}
    assert first["cpu_seconds"]["setup"] >= 0.2 and rows(results)["marked"]["cause"] == "unsound"
    assert second["evaluations"]["gradient"] is None


def test_all_chains_come_in_one_call_and_an_ensemble_is_judged_as_one():
    @mcmcbench.sampler(all_chains=True)
    def together(target, job):
        assert job.init.shape == (job.chains, 2)
        return np.random.default_rng(job.seed).normal(size=(job.chains, job.draws, 2))

    def herd(target, job):
        rng = np.random.default_rng(job.seed)
        shared = np.repeat(rng.normal(size=(job.draws // 100, 2)), 100, axis=0)
        return 0.5 * shared + 0.75**0.5 * rng.normal(size=(job.chains, job.draws, 2))

    herds = [{"function": herd, "name": "flock", "chains_per_process": "all"}, {"function": herd, "ensemble": True}]
    results = run([GAUSSIAN], [together, *herds], chains=16)
    ess = results.variables.groupby("setting")["ess_bulk"].min()
    assert rows(results)["together"]["cause"] is None and ess["herd"] < ess["flock"] / 4


@pytest.mark.filterwarnings("ignore:.*runs failed")
def test_trouble_is_that_runs_alone():
    def raises(target, job):
        raise KeyError("boom")

    def crashes(target, job):
        ctypes.string_at(0)

    def hangs(target, job):
        time.sleep(600)

    def too_few(target, job):
        return np.zeros((3, 2))

    results = run([GAUSSIAN], [raises, crashes, {"function": hangs, "timeout_seconds": 0.3}, too_few, walk])
    said = {run["setting"]: " ".join([run["status"], *run["reasons"]]) for run in results.summary["runs"]}
    assert "KeyError: 'boom'" in said["raises"] and "in raises" in said["raises"]
    assert "signal 11" in said["crashes"] and "in crashes" in said["crashes"]
    assert "timeout" in said["hangs"] and "(3, 2)" in said["too_few"]
    assert rows(results)["walk"]["cause"] is None and not children()


def test_workers_live_for_the_study():
    def signs(target, job):
        Path(f"{os.getpid()}.pid").touch()
        return walk(target, job)

    mcmcbench.run({"draws": 500, "models": [GAUSSIAN], "samplers": [signs]}, threads=2)
    assert 1 <= len(list(Path().glob("*.pid"))) <= 2


def test_ctrl_c_ends_the_study_and_its_workers():
    def waits(target, job):
        Path("begun").touch()
        time.sleep(600)

    def interrupt():
        while not Path("begun").exists():
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGINT)

    # A shell starts a background job with this signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        run([GAUSSIAN], [waits])
    assert not children()


def test_a_changed_function_or_its_data_is_not_reused():
    def defined(source, **values):
        space = {"__name__": "__main__", "walk": walk, **values}
        exec(source, space)
        return run([GAUSSIAN], [space["mine"]], "out", draws=200).reused

    source, shift = "def mine(target, job): return walk(target, job) + shift", np.zeros(2)
    assert [defined(source, shift=shift), defined("\n\n" + source, shift=shift)] == [0, 1]
    assert defined(source, shift=shift + 1e-9) == 0
    assert defined(source.replace("+", "-"), shift=shift) == 0


@pytest.mark.parametrize(
    "statement, file, text",
    [
        ("from .steps import size", "kit/steps.py", "size = {}"),
        ("from kit import steps", "kit/steps.py", "size = {}"),
        ("import plain", "site-packages/plain-1.dist-info/METADATA", "Name: plain\nVersion: {}"),
    ],
)
def test_what_a_function_imports_is_in_its_fingerprint(statement, file, text):
    def write(name, content):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)

    def printed(value):
        write(file, text.format(value))
        script = "import sys; sys.path.append('site-packages'); from kit.main import mine; "
        script += "from mcmcbench._fingerprint import fingerprint; print(fingerprint(mine))"
        return subprocess.check_output([sys.executable, "-B", "-c", script])

    write("kit/__init__.py", "")
    write("kit/main.py", f"def mine():\n    {statement}")
    write("site-packages/plain.py", "")
    assert printed(1) == printed(1) != printed(2)


def test_a_partial_function_keeps_its_mark():
    def together(target, job, size):
        assert job.init.shape == (4, size)
        return np.random.default_rng(job.seed).normal(size=(4, job.draws, size))

    marked = mcmcbench.sampler(all_chains=True)(functools.partial(together, size=2))
    results = run([GAUSSIAN], [{"name": "marked", "function": marked}], draws=200)
    assert list(results.runs["status"]) == ["done"]


def test_tune_charges_the_workers_time():
    def logged(target, job):
        start = time.process_time()
        draws = walk(target, job)
        with open("seconds", "a") as log:
            print(time.process_time() - start, file=log)
        return draws

    entry = {"function": logged, "params": {"scale": {"sweep": [0.05, 1.5]}}}
    tuned = mcmcbench.tune({"models": [GAUSSIAN], "samplers": [entry]}, "10s")
    assert tuned["cpu_seconds"] >= np.loadtxt("seconds").sum()
    assert tuned.best["gaussian"]["function"] is logged and tuned.best["gaussian"]["params"]["scale"] > 0.3


def test_emcee_takes_a_built_in_model():
    results = run([GAUSSIAN], [mcmcbench.samplers.emcee], draws=2500)
    assert results.runs["chains"][0] == 16 and rows(results)["emcee"]["cause"] in (None, "short")
    assert_mean(results, "x[1]", 0)
