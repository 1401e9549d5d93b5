"""Each operation as a careful user of the usual libraries would write it, with Clozelab's arguments.

`python -m benchmarks.survey.peers NAME FILE` runs one as a script, on the JSON arguments in that file.
"""

import json
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


def _from(module: str) -> Any:
    """A script imports only what it uses."""
    return import_module(f"benchmarks{module}" if module.startswith(".") else module)


@cache
def _made(module: str, name: str, *arguments: object) -> Any:
    return getattr(_from(module), name)(*arguments)


@cache
def _pretrained(loader: str, model: str, attention: str | None = None) -> Any:
    options = {"attn_implementation": attention} if attention else {}
    loaded = getattr(_from(".peers").hf, loader).from_pretrained(model, **options)
    return loaded if loader == "AutoTokenizer" else loaded.requires_grad_(False)


def _tokens(model: str, texts: Any) -> Any:
    return _pretrained("AutoTokenizer", model)(texts, padding=not isinstance(texts, str), return_tensors="pt")


def _rows(path: str) -> Any:
    return _from("pandas").read_csv(path)


def _vectors(model: str, texts: Any) -> Any:
    return _made(".encoder_peers", "sentence_encoder", model)(list(texts))


def _logistic(features: Any, labels: Any) -> Any:
    with _from("threadpoolctl").threadpool_limits(1, "blas"):
        return _from("sklearn.linear_model").LogisticRegression(max_iter=200).fit(features, labels)


def _pairs(files: list[str], limit: int) -> list[list[str]]:
    lines = Path(files[0]).read_text(encoding="utf-8").splitlines()[:limit]
    return [[each["sentence_good"], each["sentence_bad"]] for each in map(json.loads, lines)]


def _layers(network: Any, model: str, texts: Any, *, means: bool) -> list[Any]:
    """Each layer's vectors, for texts that are sorted by length."""
    torch, parts = _from("torch"), []
    for start in range(0, len(texts), 32):
        batch = _tokens(model, list(texts[start : start + 32]))
        mask = batch.attention_mask
        states = network(batch.input_ids, attention_mask=mask, output_hidden_states=True).hidden_states
        parts.append(
            [(x * mask[..., None]).sum(1) / mask.sum(1, True) if means else x[mask > 0] for x in states]
        )
    return [torch.cat(each) for each in zip(*parts, strict=True)]


def _by_length(path: str) -> Any:
    return _rows(path).sort_values("text", key=lambda texts: texts.str.len())


def _train(model: str, rows: list[tuple[str, int]]) -> None:
    """One epoch grouped by length, a validation, and the saved model."""
    torch, held, learner = _from("torch"), len(rows) * 15 // 100, _from(".peers").Classifier(model, "cpu")
    learner(sorted(rows[held:], key=lambda row: len(row[0])))
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        learner.model.eval()(**_tokens(model, [text for text, _ in rows[:held]]))
        learner.model.save_pretrained(folder)


def fill_mask(model: str, text: str) -> None:
    _made(".peers", "mask_filler", model, "cpu")(text)


def tokenize(model: str, text: str) -> None:
    _pretrained("AutoTokenizer", model)(text, return_offsets_mapping=True).tokens()


def generate(model: str, prompt: str, max_new_tokens: int, **_: object) -> None:
    _made(".peers", "Writer", model, "cpu")(prompt, slice(1), max_new_tokens)


def next_token(model: str, prompt: str) -> None:
    network = _pretrained("AutoModelForCausalLM", model)
    network(**_tokens(model, prompt), logits_to_keep=1).logits[0, -1].softmax(0).sort()


def inspect_model(model: str) -> None:
    hf = _from(".peers").hf
    with _from("torch").device("meta"):
        hf.AutoModel.from_config(hf.AutoConfig.from_pretrained(model)).num_parameters()


def attention(model: str, text: str) -> None:
    _pretrained("AutoModel", model, "eager")(**_tokens(model, text), output_attentions=True)


def hidden_states(model: str, text: str) -> None:
    _pretrained("AutoModel", model)(**_tokens(model, text), output_hidden_states=True)


def sentence_vectors(model: str, texts: list[str]) -> None:
    _vectors(model, texts)


def probe(model: str, files: list[str], limit: int) -> None:
    _made(".probing_peers", "SentenceScorer", model, "cpu")(
        [text for pair in _pairs(files, limit) for text in pair]
    )


def probe_snapshots(model: str, files: list[str], limit: int) -> None:
    for folder in Path(model, "checkpoints").iterdir():
        probe(str(folder), files, limit)


def rank_heads(model: str, files: list[str], limit: int) -> None:
    """On the first half, as Clozelab does. It leaves out the second half's controls."""
    _made(".probing_peers", "HeadRemover", model, "cpu")(_pairs(files, limit // 2))


def patch(model: str, clean: str, corrupt: str, answer: str, foil: str) -> None:
    _made(".probing_peers", "Patcher", model, "cpu")(clean, corrupt, answer, foil)


def explain(model: str, text: str) -> None:
    """With Captum's default of 50 steps."""
    torch, network, ids = (
        _from("torch"),
        _pretrained("AutoModelForMaskedLM", model),
        _tokens(model, text).input_ids,
    )
    mask, embed = _pretrained("AutoTokenizer", model).mask_token_id, network.get_input_embeddings()
    place = int((ids[0] == mask).nonzero())

    def scores(vectors: Any) -> Any:
        return network.cls(network.bert(inputs_embeds=vectors)[0][:, place]).log_softmax(1)

    answer, blank = scores(embed(ids)).argmax(), embed(torch.full_like(ids, mask))
    scores(embed(ids.repeat(ids.shape[1], 1).fill_diagonal_(mask)))
    path = (blank + torch.linspace(0, 1, 50)[:, None, None] * (embed(ids) - blank)).requires_grad_()
    torch.autograd.grad(scores(path)[:, answer].sum(), path)


def lens(model: str, text: str) -> None:
    network, batch = _pretrained("AutoModelForMaskedLM", model), _tokens(model, text)
    is_mask = batch.input_ids == _pretrained("AutoTokenizer", model).mask_token_id
    states = network.bert(**batch, output_hidden_states=True).hidden_states
    network.cls(_from("torch").cat([each[is_mask] for each in states])).softmax(1).topk(5)


def probe_layers(model: str, train: str, **_: object) -> None:
    rows, network = _by_length(train), _pretrained("AutoModel", model)
    control = _from(".peers").hf.AutoModel.from_config(network.config).requires_grad_(False).eval()
    for each in (network, control):
        for vectors in _layers(each, model, list(rows.text), means=True):
            _logistic(vectors.numpy(), rows.label)


def compare_models(model: str, beside: str, file: str) -> None:
    texts = list(_by_length(file).text)
    both = (_layers(_pretrained("AutoModel", each), each, texts, means=False) for each in (model, beside))
    for first, second in zip(*both, strict=True):
        x, y = first - first.mean(0), second - second.mean(0)
        float((x.T @ y).square().sum() / (x.T @ x).norm() / (y.T @ y).norm())


def inspect_data(file: str, **_: object) -> None:
    rows = _rows(file)
    rows.label.value_counts(), rows.text.str.casefold().duplicated().sum()


def search(model: str, file: str, query: str) -> None:
    (_vectors(model, _rows(file).text) @ _vectors(model, [query])[0]).argsort()


def topics(model: str, file: str) -> None:
    _made(".encoder_peers", "bertopic", model)(list(_rows(file).text))


def suggest(model: str, file: str) -> Any:
    rows = _rows(file)
    vectors, is_labelled = _vectors(model, rows.text), rows.label.notna()
    return rows, _logistic(vectors[is_labelled], rows.label[is_labelled]).predict_proba(vectors)


def label(model: str, file: str, out: str) -> None:
    rows, chances = suggest(model, file)
    rows.assign(predicted=chances.argmax(1), probability=chances.max(1)).to_csv(out)


def duplicates(model: str, file: str) -> None:
    vectors = _vectors(model, _rows(file).text)
    (vectors @ vectors.T > 0.95).nonzero()


def audit(model: str, file: str, **_: object) -> None:
    _made(".encoder_peers", "cleanlab_audit", model)(Path(file))


def correct(file: str, out: str, **_: object) -> None:
    rows = _rows(file)
    rows.loc[0, "label"] = 0
    rows.to_csv(out, index=False)


def baselines(model: str, train: str, **_: object) -> None:
    rows, words = _rows(train), _from("sklearn.feature_extraction.text").TfidfVectorizer(ngram_range=(1, 2))
    for features in (words.fit_transform(rows.text), _vectors(model, rows.text)):
        _logistic(features, rows.label).predict(features)


def finetune(model: str, train: str, **_: object) -> None:
    """With the two baselines that Clozelab draws beside its curve."""
    _train(model, list(_rows(train).itertuples(index=False, name=None)))
    baselines("sentence-transformers/all-MiniLM-L6-v2", train)


def distill(teacher: str, student: str, texts: str, **_: object) -> None:
    """The student's labels make no difference to the time."""
    lines = Path(texts).read_text(encoding="utf-8").splitlines()
    _made(".encoder_peers", "pipeline", teacher, "classification")(lines)
    _train(student, [(text, at % 2) for at, text in enumerate(lines)])


def pretrain(tokenizer: str, corpus: list[str], max_steps: int, **_: object) -> None:
    _from(".peers").Pretrainer(tokenizer, "cpu", Path(corpus[0]))(max_steps)


def predict(model: str, data: str) -> None:
    _made(".encoder_peers", "pipeline", model, "classification")(list(_rows(data).text))


evaluate = predict


def export(model: str, out: str) -> None:
    """As Clozelab does, it checks the answers in ONNX Runtime, and times 50 texts there."""
    path = _from(".encoder_peers").exported(model, "classification", Path(f"{out}.onnx"))
    session = _from("core.nn.onnx_runtime").onnx_runtime().InferenceSession(path)
    texts = _from("core.shipping.texts").sample_texts()[:50]
    for at, text in enumerate([" ".join(texts[:34]), *texts]):
        batch = {name: each for name, each in _tokens(model, text).items() if "type" not in name}
        session.run(None, {name: each.numpy() for name, each in batch.items()})
        if at < 11:
            _pretrained("AutoModelForSequenceClassification", model)(**batch)


def score(outputs: list[str], references: list[str]) -> None:
    """With bootstrap intervals, as Clozelab gives them."""
    written, wanted = (
        Path(each[0]).read_text(encoding="utf-8").splitlines() for each in (outputs, references)
    )
    for metric in (_from("sacrebleu").BLEU(), _from("sacrebleu").CHRF()):
        metric.corpus_score(written, [wanted], n_bootstrap=1000)
    rouge = _from("rouge_score.rouge_scorer").RougeScorer(["rouge1", "rouge2", "rougeL"])
    intervals = _from("rouge_score.scoring").BootstrapAggregator()
    for each in map(rouge.score, wanted, written):
        intervals.add_scores(each)
    intervals.aggregate()


def sweep(model: str, prompts: str, values: list[float], max_new_tokens: int, **_: object) -> None:
    texts = Path(prompts).read_text(encoding="utf-8").splitlines()
    for value in values:
        sampling = {"do_sample": True, "top_k": 0, "temperature": value}
        written = _made(".peers", "BatchWriter", model)(texts, max_new_tokens, sampling)
        _made(".probing_peers", "SentenceScorer", model, "cpu")(written)


def agreement(ratings: str, criterion: str) -> None:
    _from("krippendorff").alpha(_rows(ratings).pivot(index="rater", columns="input", values=criterion))


def by_name() -> Callable[[str, str], None]:
    def run(name: str, file: str) -> None:
        with warnings.catch_warnings(action="ignore"):
            globals()[name](**json.loads(Path(file).read_text(encoding="utf-8")))

    return run


if __name__ == "__main__":
    by_name()(*sys.argv[1:])
