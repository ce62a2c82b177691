"""Measures `tune` against exhaustive grids and Optuna's TPE: python benches/tune.py target/release/mcmcbench [MODEL...]

Each search gets a tenth of the CPU time that its grid took. Then every choice, and the grid's five best, are run side by
side on fresh seeds. A choice is good if it passes there with at least 90% of the efficiency of the best of those five.
"""

import json
import math
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import optuna

Json = dict[str, Any]
SEEDS = range(101, 111)
CHICKS = str(Path(__file__).resolve().parent.parent / "configs/data/chick_weight.csv")


def between(first: float, last: float, steps: int, log: bool = False) -> Json:
    return {"sweep": {"from": first, "to": last, "steps": steps, "log": log}}


def among(*values: str) -> Json:
    return {"sweep": list(values)}


HMC = {"kind": "hmc", "steps": between(2, 64, 11, True), "target_accept": between(0.55, 0.95, 5)}
NUTS = {"kind": "nuts", "target_accept": between(0.5, 0.98, 17), "metric": among("diag", "dense", "low_rank")}
MALA = {"kind": "mala", "target_accept": between(0.3, 0.9, 13), "metric": among("diag", "dense")}
WALK = {"kind": "metropolis", "scale": between(0.01, 100, 100, True)}
GRIDS: dict[str, tuple[Json, list[Json]]] = {
    "gaussian_3": ({"kind": "gaussian", "dimension": 3}, [WALK]),
    "gaussian_30": (
        {"kind": "gaussian", "dimension": 30, "correlation": 0.7, "scale_ratio": 100},
        [{**HMC, "metric": among("diag", "low_rank")}],
    ),
    "eight_schools": ({"kind": "eight_schools"}, [{**NUTS, "adaptation": among("gradient", "stan")}]),
    "student_t": (
        {"kind": "student_t", "dimension": 10, "df": 8},
        [HMC, MALA, {**NUTS, "metric": "diag"}, {"kind": "slice", "width": between(0.5, 8, 5, True)}],
    ),
    "chicks": (
        {"kind": "regression", "data": CHICKS, "formula": "log(weight) ~ Time * factor(Diet)"},
        [{**HMC, "metric": "dense"}, NUTS],
    ),
    "poisson": (
        {"kind": "regression", "data": CHICKS, "formula": "weight ~ Time + factor(Diet)", "family": "poisson"},
        [{**HMC, "metric": among("diag", "dense")}, MALA],
    ),
}


def execute(program: str, command: str, study: Json, *arguments: str) -> tuple[Json, float]:
    """What the command prints as JSON, and its CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.json").write_text(json.dumps(study))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run([program, command, "--json", *arguments], cwd=folder, capture_output=True, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if not done.stdout:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout), after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def suggest(trial: optuna.Trial, samplers: list[Json]) -> Json:
    """A setting from anywhere within the grid's ranges."""
    sampler = samplers[trial.suggest_categorical("sampler", list(range(len(samplers))))]
    setting = {}
    for key, value in sampler.items():
        name, sweep = f"{sampler['kind']}.{key}", value["sweep"] if isinstance(value, dict) else None
        if sweep is None:
            setting[key] = value
        elif isinstance(sweep, list):
            setting[key] = trial.suggest_categorical(name, sweep)
        elif key == "steps":
            setting[key] = trial.suggest_int(name, sweep["from"], sweep["to"], log=sweep["log"])
        else:
            setting[key] = trial.suggest_float(name, sweep["from"], sweep["to"], log=sweep["log"])
    return setting


def tpe(program: str, model: Json, samplers: list[Json], budget: float, overhead: float, seed: int) -> Json | None:
    """TPE's choice. It pays for its chains and the grid's `overhead` a run. Its own time and pilots are free."""
    search = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    passing: list[tuple[float, Json]] = []
    while budget > 0:
        trial = search.ask()
        setting = suggest(trial, samplers)
        study = {"seed": 1000 * seed + trial.number, "replicates": 1, "models": [model], "samplers": [setting]}
        row = execute(program, "run", study)[0]["rankings"][0]["settings"][0]
        budget -= row["cpu_seconds"] + overhead
        value = math.log(row["efficiency"] or 1)
        search.tell(trial, value if row["verdict"] == "pass" else value - 2)
        if row["verdict"] == "pass":
            passing.append((value, setting))
    return max(passing, key=lambda found: found[0])[1] if passing else None


def shares(program: str, model: Json, grid_best: list[Json], choices: list[Json | None]) -> list[float]:
    """Each choice's efficiency over that of the best of `grid_best`, or 0 if it does not pass."""

    def name(setting: Json | None) -> str:
        return json.dumps(setting, sort_keys=True)

    settings = {name(setting): setting for setting in [*grid_best, *choices] if setting}
    samplers = [{**setting, "name": label} for label, setting in settings.items()]
    rows = execute(program, "run", {"seed": 2, "replicates": 40, "models": [model], "samplers": samplers})[0]
    passing = {row["setting"]: row["efficiency"] for row in rows["rankings"][0]["settings"] if row["verdict"] == "pass"}
    best = max(passing.get(name(setting), 0) for setting in grid_best)
    return [passing.get(name(choice), 0) / best for choice in choices]


def main() -> None:
    program = str(Path(sys.argv[1]).resolve())
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print(
        "| Model | Settings | Grid | `tune` spent | `tune` good | `tune` median, least | TPE good | TPE median, least |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for label in sys.argv[2:] or GRIDS:
        model, samplers = GRIDS[label]
        study = {"models": [model], "samplers": samplers}
        summary, seconds = execute(program, "run", study)
        runs, rows = summary["runs"], summary["rankings"][0]["settings"]
        entries = {
            run["setting"]: {key: value for key, value in run["sampler"].items() if value is not None} for run in runs
        }
        grid_best = [entries[row["setting"]] for row in rows[:5]]
        overhead = (seconds - sum(row["cpu_seconds"] * row["replicates"] for row in rows) * 6 / 5) / (len(runs) * 6 / 5)
        tuned = [execute(program, "tune", {**study, "seed": seed}, "--budget", f"{seconds / 10}s") for seed in SEEDS]
        choices = [answer["models"][0]["best"] for answer, _ in tuned]
        choices += [tpe(program, model, samplers, seconds / 10, overhead, seed) for seed in SEEDS]
        found = shares(program, model, grid_best, choices)
        spent = [cost / (seconds / 10) for _, cost in tuned]
        cells = [f"`{label}`", len(rows), f"{seconds:.1f} s", f"{min(spent):.0%} to {max(spent):.0%}"]
        for own in found[: len(SEEDS)], found[len(SEEDS) :]:
            cells += [
                f"{sum(share >= 0.9 for share in own)} of {len(own)}",
                f"{statistics.median(own):.2f}, {min(own):.2f}",
            ]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
