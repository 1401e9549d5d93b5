"""What fewer bits cost, and what they save."""

import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file

import clozelab
from core.jobs.errors import ClozelabError
from core.models import packing
from core.models.sources.catalogue import presets
from core.storage.precision_costs import stored_costs
from tests.support.tiny_models import SENTENCES, load_reference, save_tiny, tokenizer_for

ROOT = Path(__file__).parents[3]


def test_the_exact_perplexity_is_that_of_transformers_and_the_result_is_kept(tiny, pack_all, tmp_path):
    (tmp_path / "text.txt").write_text(text := " ".join(SENTENCES[:20]), encoding="utf-8")
    found = clozelab.check_precision(tiny("gpt2"), data=tmp_path / "text.txt")
    ids = torch.tensor(tokenizer_for("gpt2").encode(text).ids)
    rows = ids[: len(ids) // 62 * 62].view(-1, 62)
    assert found.exact_perplexity == pytest.approx(
        math.exp(load_reference("gpt2", tiny("gpt2"))(rows, labels=rows).loss.item()), rel=1e-4
    )
    assert found.perplexity != found.exact_perplexity == pytest.approx(found.perplexity, rel=0.01)
    assert (found.positions, 0.8 < found.agreement < 1) == (len(rows) * 61, True)
    assert [(each.title, each.agreement) for each in stored_costs()] == [(tiny("gpt2").name, found.agreement)]


@pytest.mark.parametrize(
    ("family", "kind", "answer"),
    [
        ("t5", None, "top token"),
        ("bert", None, "top token"),
        ("bart", hf.AutoModelForSequenceClassification, "class"),
        ("bert", hf.AutoModelForTokenClassification, "tag"),
        ("bert", hf.AutoModelForQuestionAnswering, "start of an answer"),
        ("mpnet", hf.AutoModel, "nearest text"),
    ],
)
def test_every_kind_of_model_has_an_answer_to_compare(
    pack_all, needs_float16, tmp_path, family, kind, answer
):
    found = clozelab.check_precision(save_tiny(family, tmp_path, kind), precision="fast")
    assert f"the same {answer} as exact" in str(found)
    assert (found.agreement > 0.8, found.perplexity is None) == (True, kind is not None)


def test_too_short_a_text_and_an_unknown_precision_are_refused(tiny, tmp_path):
    (tmp_path / "text.txt").write_text("Hello.", encoding="utf-8")
    with pytest.raises(ClozelabError, match="too few to measure on"):
        clozelab.check_precision(tiny("gpt2"), data=tmp_path / "text.txt")
    with pytest.raises(ClozelabError, match="must be one of fast, compact"):
        clozelab.check_precision(tiny("gpt2"), precision="exact")


def test_the_stored_costs_of_format_1(tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/precision.json").write_bytes((ROOT / "tests/fixtures/precision-v1.json").read_bytes())
    assert "gpt2, compact: the same top token as exact in 97.5% of 2,000 cases" in str(stored_costs()[0])


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.public_data
@pytest.mark.parametrize("preset", presets(), ids=lambda each: each.name)
@pytest.mark.parametrize(("precision", "least"), [("fast", 0.99), ("compact", 0.97)])
def test_each_preset_keeps_its_answers_or_is_withheld(
    real, datasets, tmp_path, preset, precision, least, record_property
):
    real(preset.name)
    text = (datasets / "wikitext2/valid.txt").read_text(encoding="utf-8")[:120_000]
    (tmp_path / "wiki.txt").write_text(text.replace("<unk> ", "").replace(" @-@ ", "-"), encoding="utf-8")
    found = clozelab.check_precision(preset.name, precision=precision, data=tmp_path / "wiki.txt")
    record_property("cost", found)
    keeps = (
        found.agreement >= least and abs((found.perplexity or 1) / (found.exact_perplexity or 1) - 1) <= 0.01
    )
    assert keeps or (precision == "compact" and preset.not_compact)


@pytest.mark.acceptance
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_llama_of_1_7_billion_decodes_in_under_3_gb(tmp_path, record_property):
    sizes = {
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 24,
        "num_attention_heads": 32,
    }
    config = hf.LlamaConfig(vocab_size=49_152, tie_word_embeddings=True, **sizes)
    with torch.device("meta"):
        shapes = {name: each.shape for name, each in hf.LlamaForCausalLM(config).named_parameters()}
    drawn = {shape: torch.randn(shape).bfloat16() / 50 + (len(shape) == 1) for shape in set(shapes.values())}
    save_file({name: drawn[shape].clone() for name, shape in shapes.items()}, tmp_path / "model.safetensors")
    config.save_pretrained(tmp_path)
    tokenizer_for("llama").save(str(tmp_path / "tokenizer.json"))
    script = (
        "import sys; from app.launch import main; status = main(sys.argv[1:]); "
        "print(*(line for line in open('/proc/self/status') if 'VmHWM' in line), file=sys.stderr); "
        "sys.exit(status)"
    )
    words = ["generate", "--model", tmp_path, "--precision", "compact", "--device", "cpu", "--json"]
    words += ["--max-new-tokens", "16", "--min-new-tokens", "16", "The train"]
    done = subprocess.run(
        [sys.executable, "-c", script, *words], cwd=ROOT, capture_output=True, text=True, check=True
    )
    peak = int(done.stderr.split()[-2]) * 1024
    record_property("peak memory in GB", peak / 1e9)
    assert sum(shape.numel() for shape in shapes.values()) > 1.7e9
    assert [len(each["ids"]) for each in json.loads(done.stdout)["results"]] == [16] * 5
    assert peak < 3e9


def test_a_head_too_small_to_pack_keeps_its_float32_table(tmp_path, pack_all, monkeypatch):
    monkeypatch.setattr(packing, "FEWEST_WEIGHTS", 20_000)  # over the table's size, and under a wide layer's
    folder = save_tiny("gpt2", tmp_path, n_inner=1000)
    exact, fast = (
        clozelab.generate(folder, "The", max_new_tokens=3, precision=each) for each in ("exact", "fast")
    )
    assert fast.results[0].log_probability == pytest.approx(exact.results[0].log_probability, abs=0.05)


def test_damaged_weights_are_not_measured(tmp_path):
    weights = load_file(save_tiny("mpnet", tmp_path, hf.AutoModel) / "model.safetensors", backend="pread")
    save_file({name: each * math.nan for name, each in weights.items()}, tmp_path / "model.safetensors")
    with pytest.raises(ClozelabError, match="weights are damaged"):
        clozelab.check_precision(tmp_path)


def test_a_preset_that_suffers_is_not_made_compact_and_says_why(needs_float16, hub, tiny, pack_all):
    hub.offer("EleutherAI/pythia-70m", tiny("gpt_neox"))
    with pytest.warns(clozelab.ClozelabWarning, match="runs as fast, not compact: in 8 bits"):
        assert clozelab.load("pythia-70m", precision="compact")._loaded.precision == "fast"
