"""Clozelab as a library. Each function has its command's name and options: see docs/library.md.

Importing it loads neither torch nor Qt. Only the names here are public.
"""

from clozelab._agreement import agreement
from clozelab._audit import audit, correct
from clozelab._baselines import baselines
from clozelab._causes import patch, rank_heads
from clozelab._data import inspect_data
from clozelab._doctor import check_precision, doctor
from clozelab._experiment import experiment, save_experiment
from clozelab._explain import explain, lens
from clozelab._export import export
from clozelab._fill_mask import fill_mask
from clozelab._generate import generate, next_token
from clozelab._inside import attention, hidden_states, sentence_vectors, tokenize
from clozelab._inspect_model import inspect_model
from clozelab._launcher import launcher
from clozelab._model import Model, load
from clozelab._packs import install_pack, pack
from clozelab._predict import evaluate, predict
from clozelab._probe import probe, probe_snapshots
from clozelab._result import Result
from clozelab._running import ClozelabWarning, Interrupted
from clozelab._score import score
from clozelab._sweep import sweep
from clozelab._train import finetune, pretrain, resume
from core import __version__
from core.jobs.errors import ClozelabError

__all__ = [
    "ClozelabError",
    "ClozelabWarning",
    "Interrupted",
    "Model",
    "Result",
    "__version__",
    "agreement",
    "attention",
    "audit",
    "baselines",
    "check_precision",
    "correct",
    "doctor",
    "evaluate",
    "experiment",
    "explain",
    "export",
    "fill_mask",
    "finetune",
    "generate",
    "hidden_states",
    "inspect_data",
    "inspect_model",
    "install_pack",
    "launcher",
    "lens",
    "load",
    "next_token",
    "pack",
    "patch",
    "predict",
    "pretrain",
    "probe",
    "probe_snapshots",
    "rank_heads",
    "resume",
    "save_experiment",
    "score",
    "sentence_vectors",
    "sweep",
    "tokenize",
]
