"""Measures large studies and their reports: python benches/report.py target/release/mcmcbench"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ORIGINAL = json.loads((Path(__file__).parent.parent / "configs/original.json").read_text())
NORMAL = ORIGINAL["models"][0]
BROWSER = "chromium --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
BROWSER += " --disable-component-update --disable-sync --window-size=1200,900"


def sweep(first: float, last: float, steps: int) -> dict[str, Any]:
    return {"sweep": {"from": first, "to": last, "steps": steps, "log": True}}


def study(model: dict[str, Any], sampler: dict[str, Any], replicates: int = 1) -> dict[str, Any]:
    return {"draws": 1000, "replicates": replicates, "models": [model], "samplers": [sampler]}


STUDIES = {
    "configs/original.json": ORIGINAL,
    "10,000 settings": study(NORMAL, {"kind": "metropolis", "scale": sweep(0.1, 20, 10_000)}),
    "10,000 replicates": study(NORMAL, {"kind": "gibbs"}, 10_000),
    "1,000 models × 10 settings": study(
        {**NORMAL, "prior": {**NORMAL["prior"], "mu0": sweep(10, 90, 1000)}},
        {"kind": "metropolis", "scale": sweep(0.1, 20, 10)},
    ),
    "10,000 variables": study({"kind": "gaussian", "dimension": 10_000}, {"kind": "exact"}),
}


def measure(command: list[str]) -> tuple[float, float]:
    """Wall seconds and peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    print("| Study | `run` | Peak memory | `run` again | Page | Opens in |\n|---|---|---|---|---|---|")
    for name, content in STUDIES.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "study.json").write_text(json.dumps(content))
            run = [sys.argv[1], "run", f"{folder}/study.json", "--out", f"{folder}/out"]
            (first, memory), (again, _) = measure(run), measure(run)
            page = Path(folder, "out/report.html")
            browser = BROWSER.split() + ["--no-sandbox"] * (os.geteuid() == 0)
            opens, _ = measure(
                [*browser, f"--user-data-dir={folder}/profile", f"--screenshot={folder}/a.png", str(page)]
            )
            size = page.stat().st_size / 1e6
            print(f"| {name} | {first:.2f} s | {memory:.0f} MB | {again:.2f} s | {size:.2f} MB | {opens:.2f} s |")


if __name__ == "__main__":
    main()
