"""Talks to one R process per piece of work. R keeps the clock, so its start-up is never timed."""

import shutil
import subprocess
import weakref
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..work import MAX_ITERATIONS, Outcome, Work

HERE = Path(__file__).parent


def version(package: str) -> str:
    if not shutil.which("Rscript"):
        raise ImportError("no Rscript on PATH")
    code = f'cat(sprintf("%s (R %s)", packageVersion("{package}"), getRversion()))'
    answer = subprocess.run(["Rscript", "-e", code], capture_output=True, text=True)
    if answer.returncode:
        raise ImportError(f"R has no package {package}")
    return answer.stdout.strip()


def write(work: Work, folder: Path) -> None:
    """The three files that serve.R reads."""
    work.frame.to_csv(folder / "frame.csv", index=False)
    rows = [np.concatenate([block.ravel() for block in vars(start).values()]) for start in work.starts]
    np.savetxt(folder / "starts.txt", rows)
    settings = {
        "task": work.task,
        "family": work.family,
        "states": work.states,
        "covariates": " + ".join(work.covariates) or 1,
        "transition_covariate": work.transition_covariate or 1,
        "penalty": work.penalty,
        "tolerance": work.tolerance,
        "max_iterations": MAX_ITERATIONS,
    }
    (folder / "work.dcf").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))


class RRun:
    """A `Run` whose fits are made by `script`. The process ends with this object."""

    def __init__(self, script: str, work: Work) -> None:
        with TemporaryDirectory() as folder:
            write(work, Path(folder))
            command = ["Rscript", str(HERE / "serve.R"), str(HERE / script), folder]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            weakref.finalize(self, self.process.communicate)
            self.answer()  # the files have been read

    def answer(self) -> str:
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError("R stopped with the error above")
        return line

    def __call__(self, count: int) -> Outcome:
        print(count, file=self.process.stdin, flush=True)
        seconds, *objectives = map(float, self.answer().split())
        return Outcome(seconds, np.array(objectives))
