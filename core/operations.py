"""Every operation, by its name in the library. Its command has hyphens for the underscores."""

from core.audit.requests import AuditRequest, CorrectRequest
from core.decoding.requests import GenerateRequest, NextTokenRequest
from core.doctor.requests import DoctorRequest
from core.evaluation.rater_agreement import RaterAgreementRequest
from core.evaluation.requests import PrecisionRequest, SentenceVectorsRequest
from core.evaluation.score import ScoreTextsRequest
from core.evaluation.writing.sweep import SweepRequest
from core.experiments.requests import ExperimentRequest, SaveExperimentRequest
from core.exploring.requests import (
    DuplicatesRequest,
    LabelRequest,
    SearchRequest,
    SuggestRequest,
    TopicsRequest,
)
from core.interpret.causes.requests import PatchRequest, RankHeadsRequest
from core.interpret.requests import AttentionRequest, HiddenStatesRequest, InfluenceRequest, LayersRequest
from core.jobs.options import Parameter, parameters_of
from core.jobs.requests import Operation
from core.models.requests import InspectModelRequest
from core.models.sources.packs import InstallPackRequest, PackRequest
from core.probing.requests import FillMaskRequest
from core.probing.sets.probe import ProbeRequest, ProbeSnapshotsRequest
from core.remote.requests import HostFilesRequest, SetUpHostRequest
from core.representations.requests import CompareModelsRequest, ProbeLayersRequest
from core.shipping.requests import ExportRequest, SizesRequest
from core.storage.hosts import Where
from core.storage.launchers import LauncherRequest
from core.tasks.requests import EvaluateRequest, InspectDataRequest, PredictRequest
from core.tokenizing.requests import TokenizeRequest
from core.training.pretraining.requests import PretrainRequest
from core.training.requests import BaselinesRequest, DistillRequest, FinetuneRequest, ResumeRequest

OPERATIONS: dict[str, type[Operation]] = {
    "fill_mask": FillMaskRequest,
    "tokenize": TokenizeRequest,
    "generate": GenerateRequest,
    "next_token": NextTokenRequest,
    "inspect_model": InspectModelRequest,
    "attention": AttentionRequest,
    "hidden_states": HiddenStatesRequest,
    "sentence_vectors": SentenceVectorsRequest,
    "probe": ProbeRequest,
    "probe_snapshots": ProbeSnapshotsRequest,
    "rank_heads": RankHeadsRequest,
    "patch": PatchRequest,
    "explain": InfluenceRequest,
    "lens": LayersRequest,
    "probe_layers": ProbeLayersRequest,
    "compare_models": CompareModelsRequest,
    "inspect_data": InspectDataRequest,
    "search": SearchRequest,
    "topics": TopicsRequest,
    "suggest": SuggestRequest,
    "label": LabelRequest,
    "duplicates": DuplicatesRequest,
    "audit": AuditRequest,
    "correct": CorrectRequest,
    "baselines": BaselinesRequest,
    "finetune": FinetuneRequest,
    "distill": DistillRequest,
    "pretrain": PretrainRequest,
    "resume": ResumeRequest,
    "evaluate": EvaluateRequest,
    "predict": PredictRequest,
    "export": ExportRequest,
    "sizes": SizesRequest,
    "experiment": ExperimentRequest,
    "save_experiment": SaveExperimentRequest,
    "score": ScoreTextsRequest,
    "sweep": SweepRequest,
    "agreement": RaterAgreementRequest,
    "check_precision": PrecisionRequest,
    "doctor": DoctorRequest,
    "set_up_host": SetUpHostRequest,
    "host_files": HostFilesRequest,
    "pack": PackRequest,
    "install_pack": InstallPackRequest,
    "launcher": LauncherRequest,
}


def name_of(request: Operation) -> str:
    return next(name for name, kind in OPERATIONS.items() if kind is type(request))


def options_of(operation: type[Operation]) -> dict[str, Parameter]:
    """Those of its command and its function: its own, and where it runs."""
    own = parameters_of(operation)
    return own if "host" in own else own | parameters_of(Where)
