import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import PROJECT, command


def test_the_python_starter_runs_resumes_and_goes_stale_with_its_code():
    assert command("init", "python").returncode == 0 and command("plan").returncode == 0
    Path("study.json").write_text(Path("study.json").read_text().replace('"replicates": 3', '"draws": 300'))
    assert "30 runs done, 0 reused" in command("run").stdout
    assert "0 runs done, 30 reused" in command("run").stdout
    code = Path("python/mine.py")
    code.write_text(code.read_text().replace("len(counts) + 1", "len(counts) + 2"))
    assert "25 runs done, 5 reused" in command("run").stdout


def test_a_submitted_study_runs_in_the_queues_processes(monkeypatch):
    sbatch = Path("bin/sbatch").absolute()
    sbatch.parent.mkdir()
    sbatch.write_text("#!/bin/sh\necho 1\n")
    sbatch.chmod(0o755)
    monkeypatch.setenv("PATH", str(sbatch.parent), prepend=":")
    command("init", "python")
    Path("study.json").write_text(Path("study.json").read_text().replace('"replicates": 3', '"draws": 300'))
    script = command("submit", "--shards", "1", "--dry-run").stdout
    assert command("submit", "--shards", "1").returncode == 0
    (frozen,) = Path("results/python/slurm").absolute().glob("*.frozen")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")
    task = subprocess.run(["sh", "-c", re.sub(r"\w+\.frozen", frozen.name, script)], cwd="/", capture_output=True)
    assert task.returncode == 0 and "0 runs done, 30 reused" in command("run").stdout, task


def test_the_stan_starter_runs():
    assert command("init", "stan").returncode == 0
    finished = command("run", "--strict")
    assert finished.returncode == 0, finished


def test_bad_input_has_the_commands_status():
    finished = command("run", "missing.json")
    assert finished.returncode == 2 and "cannot read missing.json" in finished.stderr


@pytest.mark.parametrize("page", ["python.md", "new-sampler.md"])
def test_the_manuals_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / page).read_text(), re.DOTALL)
    Path("page.py").write_text("\n".join(blocks))
    finished = subprocess.run([sys.executable, "-W", "error::UserWarning:__main__", "page.py"], capture_output=True)
    assert blocks and finished.returncode == 0, finished.stderr.decode()
