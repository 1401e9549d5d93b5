"""A setting of config.json or generation_config.json is honoured, or refused by name. Saving keeps it."""

import csv
import json
import shutil
import sys

import pytest
import torch
import transformers as hf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from core.decoding.requests import GenerateRequest
from core.decoding.results import Generated
from core.decoding.strategies import Strategy
from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint, save_checkpoint
from core.tasks.requests import PredictRequest, TryRequest
from core.tasks.results import Tried
from core.training.events import Trained
from core.training.recipe import Recipe
from core.training.requests import FinetuneRequest
from tests.support.jobs import last, notices
from tests.support.task_files import task_file
from tests.support.tiny_models import ENCODERS, GENERATORS, edit_json, load_reference, save_tiny

TEXT = "the train was late"


@pytest.fixture
def edited(tiny, tmp_path):
    def folder(family, name="config.json", **changes):
        copy = shutil.copytree(tiny(family), tmp_path / family)
        edit_json(copy / name, **changes)
        return copy

    return folder


def load(folder):
    return Checkpoint(folder, "the model").load(torch.device("cpu"))


def classifier(folder, **extra):
    return save_tiny("bert", folder, hf.AutoModelForSequenceClassification, **extra)


def test_a_multi_label_model_gives_sigmoids_and_stays_one_when_saved(tmp_path):
    folder = classifier(tmp_path / "m", num_labels=5, problem_type="multi_label_classification")
    expected = {
        each["label"]: each["score"]
        for each in hf.pipeline("text-classification", str(folder))(TEXT, top_k=None)
    }
    assert sum(expected.values()) > 1.2
    (tmp_path / "saved").mkdir()
    save_checkpoint(load(folder), tmp_path / "saved")
    for model in (folder, tmp_path / "saved"):
        assert dict(last(TryRequest(str(model), TEXT).run(), Tried).outcome.bars) == pytest.approx(
            expected, abs=1e-5
        )
    (tmp_path / "a.txt").write_text(TEXT)
    list(PredictRequest(str(folder), tmp_path / "a.txt", out=tmp_path / "out.tsv").run())
    (row,) = csv.DictReader((tmp_path / "out.tsv").read_text().splitlines(), delimiter="\t")
    assert set(row["labels"].split("|")) == {label for label, chance in expected.items() if chance >= 0.5}


def test_several_regression_outputs_are_not_taken_for_classes(tmp_path):
    with pytest.raises(ClozelabError, match="problem_type is regression"):
        list(TryRequest(str(classifier(tmp_path, num_labels=3, problem_type="regression")), TEXT).run())


def test_a_trained_regression_gives_the_same_number_in_a_pipeline(learner, tmp_path):
    request = FinetuneRequest(
        str(learner), task_file(tmp_path, "regression"), recipe=Recipe(max_steps=1), task="regression"
    )
    folder = str(last(request.run(), Trained).checkpoint)
    ours = float(last(TryRequest(folder, TEXT, task="regression").run(), Tried).outcome.predicted)
    assert hf.pipeline("text-classification", folder)(TEXT)[0]["score"] == pytest.approx(ours, rel=1e-4)


@pytest.mark.parametrize(
    ("family", "name", "changes"),
    [
        ("t5", "config.json", {"dense_act_fn": "gelu"}),
        ("t5", "generation_config.json", {"decoder_start_token_id": 7}),
        ("llama", "config.json", {"rope_scaling": {"type": "linear", "factor": 8.0}}),
    ],
)
def test_a_setting_that_changes_the_text_is_honoured(edited, tiny, family, name, changes):
    folder = edited(family, name, **changes)
    ours, usual = (
        last(GenerateRequest(str(each), TEXT, (Strategy(),), 8).run(), Generated).columns[0]
        for each in (folder, tiny(family))
    )
    tokenizer = load(folder).tokenizer
    ids = torch.tensor([tokenizer.template.wrap(tokenizer.ids(TEXT))[0]])
    reference = load_reference(family, folder).generate(
        ids, max_new_tokens=8, output_logits=True, return_dict_in_generate=True
    )
    written = reference.sequences[0, -len(reference.logits) :].tolist()
    expected = [
        float(row[0].log_softmax(0)[token]) for row, token in zip(reference.logits, written, strict=True)
    ]
    assert (list(ours.ids), list(ours.log_probabilities)) == (written, pytest.approx(expected, abs=1e-4))
    assert ours.log_probability != pytest.approx(usual.log_probability, abs=1e-3)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("bert", {"quantization_config": {"quant_method": "gptq"}}),
        ("bert", {"pruned_heads": {"0": [1]}}),
        ("bert", {"hidden_size": "wide"}),
        ("bert", {"num_attention_heads": 0}),
        ("llama", {"auto_map": {"AutoModel": "bidirectional.Model"}}),
        ("llama", {"is_causal": False}),
        ("qwen2", {"layer_types": ["full_attention", "sliding_attention"]}),
    ],
)
def test_any_other_is_refused_by_name(edited, family, changes):
    with pytest.raises(ClozelabError, match=rf"config\.json cannot be used: .*{next(iter(changes))}"):
        load(edited(family, **changes))


def test_a_models_own_decoding_settings_are_named(edited, tiny):
    folder = edited("gpt2", "generation_config.json", repetition_penalty=1.1, suppress_tokens=[5], top_k=50)
    said = notices(list(GenerateRequest(str(folder), TEXT, (Strategy(),), 2).run()))
    assert "not applied here: repetition_penalty = 1.1, suppress_tokens = [5]. To use them" in said
    assert not notices(list(GenerateRequest(str(tiny("gpt2")), TEXT, (Strategy(),), 2).run()))


def test_a_trained_model_keeps_its_end_tokens_and_can_be_read_by_others(edited, tmp_path):
    base = edited("llama", "generation_config.json", eos_token_id=[0, 1], temperature=0.6, do_sample=True)
    request = FinetuneRequest(
        str(base), task_file(tmp_path, "causal"), recipe=Recipe(max_steps=1), task="causal"
    )
    folder = last(request.run(), Trained).checkpoint
    assert load(folder).config.end_ids == (0, 1)
    assert hf.GenerationConfig.from_pretrained(folder).temperature == 0.6
    if sys.platform != "win32":
        assert len({path.stat().st_mode for path in folder.iterdir()}) == 1


@pytest.mark.parametrize("family", ENCODERS + GENERATORS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.data(), st.sampled_from([None, "a", -1, 0, 1.5, True, [], ["a"], {}, {"a": None}]))
def test_a_config_with_one_wrong_value_loads_or_is_refused(tiny, tmp_path, family, data, value):
    folder = shutil.copytree(tiny(family), tmp_path / family, dirs_exist_ok=True)
    stored = json.loads((folder / "config.json").read_text())
    name = data.draw(st.sampled_from(sorted(stored)))
    (folder / "config.json").write_text(json.dumps(stored | {name: value}))
    try:
        outcome = load(folder).config.family
    except ClozelabError as error:
        outcome = "config.json" in str(error) or "architecture" in str(error) or "entries" in str(error)
    assert outcome
