"""Races MCMC samplers on seeded parallel chains, and says which setting is right and which is fastest.

results = mcmcbench.run({"models": [{"kind": "banana"}], "samplers": [{"kind": "nuts"}, my_sampler]})
results.rankings
"""

from . import samplers
from ._diagnose import Diagnosis, diagnose
from ._model import Model, NumPyroModel
from ._native import Error, Target, __version__
from ._results import Results, Tuned
from ._sampler import Job, sampler
from ._study import run, tune

__all__ = [
    "Diagnosis",
    "Error",
    "Job",
    "Model",
    "NumPyroModel",
    "Results",
    "Target",
    "Tuned",
    "__version__",
    "diagnose",
    "run",
    "sampler",
    "samplers",
    "tune",
]
