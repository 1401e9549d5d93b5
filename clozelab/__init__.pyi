# Written by `python -m scripts.reference`, from the options of each operation.
# fmt: off
from collections.abc import Iterable
from typing import Any

from clozelab._arguments import Data, File
from clozelab._load import load
from clozelab._model import Model
from clozelab._running import ClozelabWarning, Interrupted
from core import __version__
from core.jobs.errors import ClozelabError
from core.jobs.requests import Result
from core.audit.results import Audited
from core.audit.results import Corrected
from core.audit.results import NearDuplicates
from core.baselines.results import Baselines
from core.decoding.results import Generated
from core.decoding.results import NextToken
from core.doctor.results import Report
from core.evaluation.rater_agreement import RaterAgreement
from core.evaluation.requests import SentenceVectors
from core.evaluation.score import TextsScored
from core.evaluation.writing.sweep import Swept
from core.experiments.findings import Findings
from core.experiments.requests import ExperimentSaved
from core.exploring.results import Found
from core.exploring.results import LabelsSaved
from core.exploring.results import Suggested
from core.exploring.results import Topics
from core.interpret.causes.results import HeadsRanked
from core.interpret.causes.results import Patched
from core.interpret.results import Attended
from core.interpret.results import HiddenStates
from core.interpret.results import Influence
from core.interpret.results import LayersRead
from core.models.inspection import ModelFacts
from core.models.sources.packs import Packed
from core.probing.results import MasksFilled
from core.probing.sets.probe import Probed
from core.probing.sets.probe import SnapshotsProbed
from core.remote.results import HostFiles
from core.representations.results import LayersProbed
from core.representations.results import ModelsCompared
from core.shipping.results import Exported
from core.shipping.results import Sizes
from core.storage.launchers import Launcher
from core.storage.precision_costs import PrecisionCost
from core.tasks.evaluated import Evaluated
from core.tasks.inspection import Inspection
from core.tasks.results import Predicted
from core.tokenizing.results import Tokenized
from core.training.events import Trained

__all__ = ["ClozelabError", "ClozelabWarning", "Interrupted", "Model", "Result", "__version__", "load",
    "fill_mask", "tokenize", "generate", "next_token", "inspect_model", "attention", "hidden_states",
    "sentence_vectors", "probe", "probe_snapshots", "rank_heads", "patch", "explain", "lens", "probe_layers",
    "compare_models", "inspect_data", "search", "topics", "suggest", "label", "duplicates", "audit",
    "correct", "baselines", "finetune", "distill", "pretrain", "resume", "evaluate", "predict", "export",
    "sizes", "experiment", "save_experiment", "score", "sweep", "agreement", "check_precision", "doctor",
    "set_up_host", "host_files", "pack", "install_pack", "launcher"]

def fill_mask(model: Model | File, text: str, *, pair: str | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, ablate: Iterable[Any] = (), top: int = 5,
    candidates: Iterable[str] = (), host: str | None = None, host_command: str | None = None) -> MasksFilled:
    """Predict the tokens behind each [MASK] of a text."""
def tokenize(model: Model | File, text: str, *, host: str | None = None,
    host_command: str | None = None) -> Tokenized:
    """Split a text into a model's tokens."""
def generate(model: Model | File, prompt: str, *, strategies: Iterable[str] | None = None,
    max_new_tokens: int = 64, min_new_tokens: int = 0, seed: int = 0, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, chat: bool = False, system: str = '',
    ablate: Iterable[Any] = (), history: Iterable[str] = (), host: str | None = None,
    host_command: str | None = None) -> Generated:
    """Continue a prompt under several decoding strategies at once."""
def next_token(model: Model | File, prompt: str, *, strategies: Iterable[str] | None = None,
    chat: bool = False, system: str = '', ablate: Iterable[Any] = (), device: str = 'auto',
    precision: str = 'auto', packing: bool = True, history: Iterable[str] = (), host: str | None = None,
    host_command: str | None = None) -> NextToken:
    """Show what each decoding strategy keeps of the next token's distribution."""
def inspect_model(model: Model | File, *, precision: str = 'exact', host: str | None = None,
    host_command: str | None = None) -> ModelFacts:
    """Say whether a model is supported, its size, and whether it fits in memory. No weights are fetched."""
def attention(model: Model | File, text: str, *, pair: str | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, ablate: Iterable[Any] = (), by_word: bool = False,
    output: str = '', host: str | None = None, host_command: str | None = None) -> Attended:
    """Give every head's attention weights."""
def hidden_states(model: Model | File, text: str, *, pair: str | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, ablate: Iterable[Any] = (), site: str | None = None,
    host: str | None = None, host_command: str | None = None) -> HiddenStates:
    """Give each token's vector before and after every block, or at one site in each."""
def sentence_vectors(model: Model | File, texts: Iterable[str], *, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, host: str | None = None,
    host_command: str | None = None) -> SentenceVectors:
    """Give one vector for each text, pooled and normalised as the model's settings say, or else the mean."""
def probe(model: Model | File, files: Data, *, good_column: str | None = None, bad_column: str | None = None,
    context_column: str | None = None, text_column: str | None = None, answer_column: str | None = None,
    word_column: str | None = None, item_column: str | None = None, group_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    split: str | None = None, limit: int | None = None, alternate: str | None = None,
    beside: Iterable[Model | File] = (), scoring: str = 'word-l2r', ablate: Iterable[Any] = (),
    ablation: str = 'zero', out: File | None = None, words_out: File | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, host: str | None = None,
    host_command: str | None = None) -> Probed:
    """Score a test set: minimal pairs, cloze items or plain sentences."""
def probe_snapshots(model: Model | File, files: Data, *, good_column: str | None = None,
    bad_column: str | None = None, context_column: str | None = None, text_column: str | None = None,
    answer_column: str | None = None, word_column: str | None = None, item_column: str | None = None,
    group_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, split: str | None = None, limit: int | None = None,
    alternate: str | None = None, steps: Iterable[int] = (), scoring: str = 'word-l2r', device: str = 'auto',
    precision: str = 'auto', packing: bool = True, host: str | None = None,
    host_command: str | None = None) -> SnapshotsProbed:
    """Score a test set on each snapshot of a pre-training run, or of Pythia."""
def rank_heads(model: Model | File, files: Data, *, good_column: str | None = None,
    bad_column: str | None = None, context_column: str | None = None, text_column: str | None = None,
    answer_column: str | None = None, word_column: str | None = None, item_column: str | None = None,
    group_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, split: str | None = None, limit: int | None = None,
    alternate: str | None = None, heads: int = 5, items: int = 40, ablation: str = 'zero',
    scoring: str = 'word-l2r', seed: int = 0, device: str = 'auto', precision: str = 'auto',
    packing: bool = True, ablate: Iterable[Any] = (), host: str | None = None,
    host_command: str | None = None) -> HeadsRanked:
    """Remove each head on half of a test set, and test the most harmful ones on the other half."""
def patch(model: Model | File, *, clean: str, corrupt: str, answer: str = '', foil: str = '',
    site: str = 'heads', device: str = 'auto', precision: str = 'auto', packing: bool = True,
    ablate: Iterable[Any] = (), host: str | None = None, host_command: str | None = None) -> Patched:
    """Find the activations that carry the difference between a clean and a corrupted text."""
def explain(model: Model | File, text: str, *, pair: str | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, ablate: Iterable[Any] = (), mask: int = 1,
    answer: str | None = None, foil: str = '', host: str | None = None,
    host_command: str | None = None) -> Influence:
    """Find what each word adds to the prediction at a [MASK], or to its lead over another word."""
def lens(model: Model | File, text: str, *, pair: str | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, ablate: Iterable[Any] = (), mask: int = 1, top: int = 5,
    foil: str = '', host: str | None = None, host_command: str | None = None) -> LayersRead:
    """Read the prediction at a [MASK] after each layer."""
def probe_layers(model: Model | File, *, task: str, train: Data, validation: Data = (),
    validation_split: str | None = None, limit: int = 30000, seed: int = 0, text_column: str | None = None,
    pair_column: str | None = None, label_column: str | None = None, header: bool | None = None,
    encoding: str | None = None, separator: str | None = None, documents: str | None = None,
    skip_labels: Iterable[str] = (), whole_labels: bool = False, allow_skipping: bool = False,
    split: str | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    beside: Iterable[Model | File] = (), snapshots: bool = False, text: str = '', host: str | None = None,
    host_command: str | None = None) -> LayersProbed:
    """Fit a linear probe on each layer's frozen vectors, beside the same probe on random weights."""
def compare_models(model: Model | File, file: Data, *, beside: Model | File | None = None,
    task: str | None = None, limit: int = 2000, text_column: str | None = None,
    pair_column: str | None = None, label_column: str | None = None, header: bool | None = None,
    encoding: str | None = None, separator: str | None = None, documents: str | None = None,
    skip_labels: Iterable[str] = (), whole_labels: bool = False, allow_skipping: bool = False,
    split: str | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    host: str | None = None, host_command: str | None = None) -> ModelsCompared:
    """Compare two models layer by layer: their vectors by linear CKA, and their weights."""
def inspect_data(file: Data, *, task: str, text_column: str | None = None, pair_column: str | None = None,
    label_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, documents: str | None = None, skip_labels: Iterable[str] = (),
    whole_labels: bool = False, allow_skipping: bool = False, split: str | None = None,
    host: str | None = None, host_command: str | None = None) -> Inspection:
    """Show how a file is read for a task."""
def search(file: Data, *, model: Model | File = 'all-MiniLM-L6-v2', task: str = 'classification',
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, device: str = 'auto', precision: str = 'auto',
    packing: bool = True, query: str, top: int = 10, by: str = 'meaning', host: str | None = None,
    host_command: str | None = None) -> Found:
    """Find a file's texts that are nearest to a query: by meaning, by words, or by both."""
def topics(file: Data, *, model: Model | File = 'all-MiniLM-L6-v2', task: str = 'classification',
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, device: str = 'auto', precision: str = 'auto',
    packing: bool = True, topics: int | None = None, merge: Iterable[Any] = (), names: Iterable[Any] = (),
    map: bool = False, host: str | None = None, host_command: str | None = None) -> Topics:
    """Cluster a file's texts into topics, and name each by its words."""
def suggest(file: Data, *, model: Model | File = 'all-MiniLM-L6-v2', task: str = 'classification',
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, device: str = 'auto', precision: str = 'auto',
    packing: bool = True, count: int = 25, labels: Iterable[str] = (), host: str | None = None,
    host_command: str | None = None) -> Suggested:
    """List the texts that are most useful to label next, with their likeliest labels."""
def label(file: Data, *, model: Model | File = 'all-MiniLM-L6-v2', task: str = 'classification',
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, device: str = 'auto', precision: str = 'auto',
    packing: bool = True, labels: Iterable[Any] = (), out: File | None = None, host: str | None = None,
    host_command: str | None = None) -> LabelsSaved:
    """Label texts by their numbers, and write a copy of the file in which a model labels the others."""
def duplicates(file: Data, *, model: Model | File = 'all-MiniLM-L6-v2', task: str = 'classification',
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, device: str = 'auto', precision: str = 'auto',
    packing: bool = True, validation: Data = (), validation_split: str | None = None, host: str | None = None,
    host_command: str | None = None) -> NearDuplicates:
    """List a file's near-duplicates, and the texts that it shares with a second file."""
def audit(file: Data, *, model: Model | File = 'all-MiniLM-L6-v2', validation: Data = (),
    validation_share: float = 0.15, text_column: str | None = None, pair_column: str | None = None,
    label_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, documents: str | None = None, skip_labels: Iterable[str] = (),
    whole_labels: bool = False, allow_skipping: bool = False, split: str | None = None, seed: int = 0,
    out: File | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True, task: str,
    validation_split: str | None = None, map: bool = False, host: str | None = None,
    host_command: str | None = None) -> Audited:
    """List the examples from the most suspect label on, with their near-duplicates and leaks."""
def correct(file: Data, *, task: str, labels: Iterable[Any] = (), out: File | None = None,
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, host: str | None = None,
    host_command: str | None = None) -> Corrected:
    """Correct labels by their examples' numbers, and write a copy of the file with all its corrections."""
def baselines(*, model: Model | File = 'all-MiniLM-L6-v2', train: Data, validation: Data = (),
    validation_share: float = 0.15, text_column: str | None = None, pair_column: str | None = None,
    label_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, documents: str | None = None, skip_labels: Iterable[str] = (),
    whole_labels: bool = False, allow_skipping: bool = False, split: str | None = None, seed: int = 0,
    out: File | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True, task: str,
    validation_split: str | None = None, shots: int | None = None, run: Model | File = '',
    host: str | None = None, host_command: str | None = None) -> Baselines:
    """Score the commonest label, a bag of words, zero-shot and frozen sentence vectors on one split."""
def finetune(model: Model | File = 'auto', *, train: Data, validation: Data = (),
    validation_share: float = 0.15, text_column: str | None = None, pair_column: str | None = None,
    label_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, documents: str | None = None, skip_labels: Iterable[str] = (),
    whole_labels: bool = False, allow_skipping: bool = False, split: str | None = None,
    epochs: float | None = None, max_steps: int | None = None, batch_size: int = 16, accumulation: int = 1,
    learning_rate: float | None = None, schedule: str = 'linear', warmup: float = 0.1,
    weight_decay: float = 0.01, clip_norm: float = 1.0, max_length: int | None = None,
    stride: int | None = None, prefix: str = '', freeze: str = 'none', freeze_layers: int | None = None,
    lora_rank: int = 0, random_start: bool = False, new_head: bool = False, random_head: bool = False,
    class_weights: bool = False, patience: int = 0, validations: int | None = None,
    save_every: int | None = None, seed: int = 0, out: File | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, task: str, validation_split: str | None = None,
    test: Data = (), test_split: str | None = None, host: str | None = None,
    host_command: str | None = None) -> Trained:
    """Train a model for a task, and save it as a run."""
def distill(teacher: Model | File, *, texts: Data, student: Model | File = 'BERT-tiny', test: Data = (),
    temperature: float = 2.0, text_column: str | None = None, pair_column: str | None = None,
    label_column: str | None = None, header: bool | None = None, encoding: str | None = None,
    separator: str | None = None, documents: str | None = None, skip_labels: Iterable[str] = (),
    whole_labels: bool = False, allow_skipping: bool = False, split: str | None = None,
    epochs: float | None = None, max_steps: int | None = None, learning_rate: float | None = None,
    save_every: int | None = None, seed: int = 0, out: File | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, host: str | None = None,
    host_command: str | None = None) -> Trained:
    """Train a small student on a trained model's answers for unlabelled texts, and save it as a run."""
def pretrain(*, objective: str, corpus: Data = (), documents: str = 'auto', encoding: str | None = None,
    validation: Data = (), size: str | None = None, blocks: int | None = None, width: int | None = None,
    heads: int | None = None, vocabulary: int | None = None, length: int | None = None, rate: float = 0.15,
    shares: Iterable[float] = (0.8, 0.1, 0.1), span: float | None = None, tokenizer: Model | File = '',
    model: Model | File = '', start: str = 'quick', minutes: float | None = None,
    max_steps: int | None = None, batch_size: int | None = None, accumulation: int = 1,
    learning_rate: float | None = None, dropout: float = 0.0, validation_share: float = 0.05,
    snapshot_megabytes: int = 500, seed: int = 0, out: File | None = None, device: str = 'auto',
    precision: str = 'auto', packing: bool = True, nsp: bool = True, new_nsp_head: bool = False,
    masks: str | None = None, optimiser: str | None = None, host: str | None = None,
    host_command: str | None = None) -> Trained:
    """Pre-train a new model on plain text, or go on from a checkpoint."""
def resume(run: File, *, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    host: str | None = None, host_command: str | None = None) -> Trained:
    """Go on with a run that was stopped or cut off."""
def evaluate(model: Model | File, data: Data, *, text_column: str | None = None,
    pair_column: str | None = None, label_column: str | None = None, header: bool | None = None,
    encoding: str | None = None, separator: str | None = None, documents: str | None = None,
    skip_labels: Iterable[str] = (), whole_labels: bool = False, allow_skipping: bool = False,
    split: str | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    task: str | None = None, prefix: str | None = None, ablate: Iterable[Any] = (), host: str | None = None,
    host_command: str | None = None) -> Evaluated:
    """Score a trained model on labelled data."""
def predict(model: Model | File, data: Data, *, text_column: str | None = None,
    pair_column: str | None = None, label_column: str | None = None, header: bool | None = None,
    encoding: str | None = None, separator: str | None = None, documents: str | None = None,
    skip_labels: Iterable[str] = (), whole_labels: bool = False, allow_skipping: bool = False,
    split: str | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    task: str | None = None, prefix: str | None = None, ablate: Iterable[Any] = (), out: File | None = None,
    top: int = 1, formula_guard: bool = True, host: str | None = None,
    host_command: str | None = None) -> Predicted:
    """Give a trained model's predictions for data, or for a list of texts or of pairs."""
def export(model: Model | File, *, out: File, format: str = 'onnx', precision: str = 'auto', data: Data = (),
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, host: str | None = None,
    host_command: str | None = None) -> Exported:
    """Save a model for other programs, with its tokenizer, its labels and a model card."""
def sizes(model: Model | File, *, test: Data = (), beside: Iterable[Model | File] = (),
    text_column: str | None = None, pair_column: str | None = None, label_column: str | None = None,
    header: bool | None = None, encoding: str | None = None, separator: str | None = None,
    documents: str | None = None, skip_labels: Iterable[str] = (), whole_labels: bool = False,
    allow_skipping: bool = False, split: str | None = None, host: str | None = None,
    host_command: str | None = None) -> Sizes:
    """Compare a trained model in 32 and 8 bits, and its students: score, size and time for a text."""
def experiment(file: str, *, thorough: bool = False, seeds: int | None = None, seed: int | None = None,
    encoding: str | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    start_over: bool = False, host: str | None = None, host_command: str | None = None) -> Findings:
    """Run an experiment on transfer or on one setting of training, or go on with one."""
def save_experiment(file: str, to: File, *, thorough: bool = False, seeds: int | None = None,
    seed: int | None = None, encoding: str | None = None, host: str | None = None,
    host_command: str | None = None) -> ExperimentSaved:
    """Write an experiment's file, to be edited or shared, and run nothing."""
def score(*, outputs: Data, references: Data = (), inputs: Data | None = None, encoding: str | None = None,
    metrics: Iterable[Any] = (), bertscore_model: Model | File | None = None,
    similarity_model: Model | File | None = None, perplexity_model: Model | File | None = None,
    bertscore_layer: int | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    host: str | None = None, host_command: str | None = None) -> TextsScored:
    """Score generated text against references."""
def sweep(model: Model | File, prompts: Data, *, setting: str = 'temperature', values: Iterable[float] = (),
    strategies: Iterable[str] | None = None, references: Data = (), prefix: str = '',
    limit: int | None = None, max_new_tokens: int = 64, chat: bool = False, seed: int = 0,
    perplexity_model: Model | File | None = None, after_input: bool = True, encoding: str | None = None,
    device: str = 'auto', precision: str = 'auto', packing: bool = True, host: str | None = None,
    host_command: str | None = None) -> Swept:
    """Measure quality against diversity as one decoding setting varies over a set of prompts."""
def agreement(*, ratings: Data, criterion: str, rater_column: Iterable[str] = (),
    output_column: Iterable[str] = (), reference_column: Iterable[str] = (), item_column: Iterable[str] = (),
    encoding: str | None = None, metrics: Iterable[Any] = (), bertscore_model: Model | File | None = None,
    similarity_model: Model | File | None = None, perplexity_model: Model | File | None = None,
    bertscore_layer: int | None = None, device: str = 'auto', precision: str = 'auto', packing: bool = True,
    host: str | None = None, host_command: str | None = None) -> RaterAgreement:
    """Measure how far raters agree with each other, and metrics with them."""
def check_precision(model: Model | File, *, precision: str = 'compact', data: Data | None = None,
    encoding: str | None = None, host: str | None = None, host_command: str | None = None) -> PrecisionCost:
    """Measure a model's perplexity and top token at a precision, beside exact."""
def doctor(*, device: str = 'auto', host: str | None = None, host_command: str | None = None) -> Report:
    """Run a small job of each kind on a device and on the plain CPU, and compare their numbers."""
def set_up_host(host: str, *, host_command: str = '', gpus: int | None = None, slurm: bool = True,
    partition: str = '', nodes: int = 1, time_limit: int = 60, idle_limit: float = 5.0,
    slurm_options: str = '', update: bool = False) -> Report:
    """Find or install Clozelab on another computer, keep its settings, and run the doctor there."""
def host_files(host: str, *, host_command: str = '', remove: bool = False) -> HostFiles:
    """List the files and runs that Clozelab keeps on another computer, or remove them."""
def pack(*, out: File, lessons: Iterable[str] = (), host: str | None = None,
    host_command: str | None = None) -> Packed:
    """Gather the models and data of some lessons in a folder, for computers with no network."""
def install_pack(folder: File, *, host: str | None = None, host_command: str | None = None) -> Packed:
    """Copy a class pack onto this computer."""
def launcher(*, remove: bool = False, host: str | None = None, host_command: str | None = None) -> Launcher:
    """Add Clozelab to this computer's list of programs, or remove it from there."""
