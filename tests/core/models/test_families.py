"""Every head of the newer families against `transformers`, and that it loads what we save."""

import json

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

import clozelab
from core.interpret.shape import describe_shape
from core.jobs.errors import ClozelabError
from core.models.checkpoints import Checkpoint, save_checkpoint
from core.models.config import Head
from core.models.registry import FAMILIES
from core.nn.adapters import freeze_from_below
from core.probing.fill_mask import fill_mask
from core.probing.passage import Passage
from core.tasks.classification import SPEC
from core.tasks.task import Item, hidden_states, trained_task
from tests.support.tiny_models import (
    MORE_DECODERS,
    MORE_ENCODERS,
    SENTENCES,
    edit_json,
    load_reference,
    reference_class,
    save_tiny,
)

CPU = torch.device("cpu")
WRITERS = (*MORE_DECODERS, "bart", "marian", "mt5")
CLASSES = {
    Head.CLASSIFIER: hf.AutoModelForSequenceClassification,
    Head.TAGGER: hf.AutoModelForTokenClassification,
    Head.SPAN: hf.AutoModelForQuestionAnswering,
    Head.DISCRIMINATOR: hf.AutoModelForPreTraining,
}
CASES = [
    *((family, head, {}) for family in MORE_ENCODERS for head in (Head.CLASSIFIER, Head.TAGGER, Head.SPAN)),
    *((family, Head.CLASSIFIER, {"pad_token_id": 0}) for family in MORE_DECODERS),
    (
        "modernbert",
        Head.CLASSIFIER,
        {"classifier_pooling": "mean", "classifier_bias": True, "norm_bias": True},
    ),
    ("electra", Head.DISCRIMINATOR, {"embedding_size": 32}),
    ("bart", Head.CLASSIFIER, {}),
    ("bart", Head.SPAN, {}),
]


def reference_outputs(reference, model, rows):
    ids, real = model.pad(rows)
    found = reference(ids.masked_fill(~real, reference.config.pad_token_id), attention_mask=real.long())
    return found.logits if "logits" in found else torch.stack([found.start_logits, found.end_logits], -1)


@pytest.mark.parametrize(("family", "head", "options"), CASES)
def test_each_head_and_its_gradients_match_and_are_saved_whole(tmp_path, family, head, options):
    options = options | ({"num_labels": 3} if head in (Head.CLASSIFIER, Head.TAGGER) else {})
    first = save_tiny(family, tmp_path / "first", CLASSES[head], **options)
    reference, model = load_reference(family, first, CLASSES[head]), Checkpoint(first, family).load(CPU)
    rows = [model.tokenizer.template.wrap(model.tokenizer.ids(text))[0] for text in (*SENTENCES[:2], "a b")]
    items, real = [Item(0, row) for row in rows], model.pad(rows)[1]
    assert set(model.heads) - {Head.VOCABULARY} == {head}

    model.requires_grad_()
    theirs = reference_outputs(reference, model, rows)
    if head is Head.CLASSIFIER:
        ours = trained_task(model, SPEC)[0].outputs(items)
    else:
        ours, theirs = model.head(head)(hidden_states(model, items))[real].squeeze(-1), theirs[real]
    assert_close(ours, theirs, atol=5e-5, rtol=1e-4)

    ours.square().sum().backward()
    theirs.square().sum().backward()
    gradients, expected = dict(model.named_parameters()), dict(reference.named_parameters())
    for prefix, key in model.key_table():
        mine, wanted = (
            key.write({name: gradients[prefix + name].grad for name in key.ours}),
            expected[key.stored],
        )
        # `transformers` keeps the padding token's vector still.
        rows_compared = slice(2, None) if key.ours == ("tokens.weight",) else slice(None)
        assert_close(mine[rows_compared], wanted.grad[rows_compared], atol=2e-3, rtol=2e-3)

    (tmp_path / "again").mkdir()
    save_checkpoint(model, tmp_path / "again")
    again, report = CLASSES[head].from_pretrained(
        tmp_path / "again", output_loading_info=True, attn_implementation="eager"
    )
    assert not [*report["missing_keys"], *report["unexpected_keys"]]
    assert_close(*(reference_outputs(each, model, rows) for each in (again, reference)), atol=5e-5, rtol=1e-4)


@pytest.mark.parametrize("family", MORE_ENCODERS + WRITERS)
@torch.no_grad()
def test_transformers_loads_a_saved_language_model(tiny, tmp_path, family):
    model = Checkpoint(tiny(family), family).load(CPU)
    save_checkpoint(model, tmp_path)
    again, report = reference_class(family).from_pretrained(tmp_path, output_loading_info=True)
    ids = {"input_ids": torch.arange(20, 40)[None]}
    ids |= {"decoder_input_ids": ids["input_ids"]} if again.config.is_encoder_decoder else {}
    assert not [*report["missing_keys"], *report["unexpected_keys"]]
    assert_close(
        again(**ids).logits, load_reference(family, tiny(family))(**ids).logits, atol=5e-5, rtol=1e-4
    )


@pytest.mark.parametrize("family", WRITERS)
def test_greedy_and_beam_give_the_ids_of_transformers(tiny, family, pack_all):
    reference, model = load_reference(family, tiny(family)), clozelab.load(tiny(family))
    tokenizer = model._loaded.tokenizer
    ids = torch.tensor([tokenizer.template.wrap(tokenizer.ids(SENTENCES[0]))[0]])
    found = clozelab.generate(model, SENTENCES[0], strategies=["greedy", "beam:width=3"], max_new_tokens=12)
    for result, beams in zip(found.results, (1, 3), strict=True):
        written = reference.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=12, num_beams=beams
        )
        assert result.ids == written[0, 1 if reference.config.is_encoder_decoder else ids.shape[1] :].tolist()


@pytest.mark.parametrize("lengths", [(700,), (700, 450, 30)])
@torch.no_grad()
def test_modernbert_reads_a_long_text_in_strips(tiny, lengths):
    reference, model = (
        load_reference("modernbert", tiny("modernbert")),
        Checkpoint(tiny("modernbert"), "m").load(CPU),
    )
    ids, real = model.pad([[5 + (place * 7 + length) % 500 for place in range(length)] for length in lengths])
    kept = torch.ones_like(ids).bool() if real is None else real
    ours = model.vocabulary_scores(model.body(ids, real))
    assert_close(ours[kept], reference(ids, kept.long()).logits[kept], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt_neox", {"use_parallel_residual": False, "attention_bias": False, "rotary_pct": 1.0}),
        ("modernbert", {"attention_bias": True, "mlp_bias": True, "global_attn_every_n_layers": 2}),
        ("deberta-v2", {"max_relative_positions": 20}),
        ("qwen3", {"attention_bias": True, "tie_word_embeddings": False}),
    ],
)
@torch.no_grad()
def test_variants(tmp_path, family, options):
    model, ids = Checkpoint(save_tiny(family, tmp_path, **options), "m").load(CPU), torch.arange(20, 70)[None]
    expected = load_reference(family, tmp_path)(ids).logits
    assert_close(model.vocabulary_scores(model.body(ids)), expected, atol=5e-5, rtol=1e-4)


@pytest.mark.parametrize(
    ("family", "classes", "why"),
    [
        ("deberta-v2", None, "pre-trained to spot replaced tokens"),
        ("electra", ["ElectraForPreTraining"], "it is a discriminator"),
        ("bart", ["BartForSequenceClassification"], "no longer writes"),
    ],
)
def test_a_head_that_was_never_trained_is_not_run(tmp_path, family, classes, why):
    edit_json(save_tiny(family, tmp_path) / "config.json", architectures=classes)
    with pytest.raises(ClozelabError, match=why):
        clozelab.fill_mask(tmp_path, "The [MASK] sat.")


def test_bart_for_summaries_has_no_mask_token(tmp_path):
    save_tiny("bart", tmp_path)
    stored = json.loads((tmp_path / "tokenizer.json").read_text(encoding="utf-8"))
    vocabulary = stored["model"]["vocab"]
    vocabulary["<spare>"], stored["added_tokens"][4]["id"] = vocabulary.pop("<mask>"), len(vocabulary) + 1
    (tmp_path / "tokenizer.json").write_text(json.dumps(stored), encoding="utf-8")
    weights = load_file(tmp_path / "model.safetensors", backend="pread")  # Windows locks a mapped file
    del weights["final_logits_bias"]
    save_file(weights, tmp_path / "model.safetensors")

    assert clozelab.generate(tmp_path, "A text.", strategies=["greedy"], max_new_tokens=3).results[0].ids
    with pytest.raises(ClozelabError, match="has no mask token"):
        clozelab.fill_mask(tmp_path, "The [MASK] sat.")


@pytest.mark.parametrize("family", list(FAMILIES))
def test_the_shape_counts_every_parameter_and_says_how_it_differs(tiny, family):
    model = Checkpoint(tiny(family), family).load(CPU)
    (shape,) = describe_shape(model)
    assert sum(part.parameters for part in shape.parts) == sum(each.numel() for each in model.parameters())
    assert "BERT" in shape.about or "GPT-2" in shape.about


TASKS = {
    "classification": (*MORE_ENCODERS, *MORE_DECODERS, "bart"),
    "mlm": MORE_ENCODERS,
    "causal": MORE_DECODERS,
    "seq2seq": ("bart", "marian", "mt5"),
}


@pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
@pytest.mark.parametrize(("task", "family"), [(task, each) for task in TASKS for each in TASKS[task]])
def test_each_is_fine_tuned_and_opens_again(tiny, tmp_path, colours, task, family):
    adapted = {"lora_rank": 2} if task != "classification" else {}
    before = {"max_steps": 1, "learning_rate": 1e-9}
    losses = [
        clozelab.evaluate(
            clozelab.finetune(tiny(family), task=task, train=colours, **options, **adapted).checkpoint,
            task=task,
            data=colours,
        ).loss
        for options in (before, {"max_steps": 12, "learning_rate": 3e-3})
    ]
    assert losses[1] < losses[0]


def test_bart_fills_a_span_as_its_decoder_would_write_it(tiny):
    reference, model = load_reference("bart", tiny("bart")), clozelab.load(tiny("bart"))
    tokenizer = model._loaded.tokenizer
    left, middle, right = (tokenizer.ids(text) for text in ("The", " sat on the", "."))
    source = [0, *left, tokenizer.mask_id, *middle, tokenizer.mask_id, *right, 2]

    def score(before, span, stop):
        written = torch.tensor([[2, *before, *span]])
        with torch.no_grad():
            rows = reference(torch.tensor([source]), decoder_input_ids=written).logits[0].log_softmax(-1)
        return float(rows[range(len(before), written.shape[1]), [*span, stop]].sum())

    passage = Passage("The [MASK] sat on the [MASK].")
    first, second = list(fill_mask(model._loaded, passage, 3, ["cat"]))[-1].per_mask
    for each in first.predictions:
        assert each.log_probability == pytest.approx(score([0, *left], each.ids, middle[0]), abs=1e-3)
    cat = score([0, *left], tokenizer.ids(" cat"), middle[0])
    assert first.candidates[0].log_probability == pytest.approx(cat, abs=1e-3)
    before = [0, *left, *first.predictions[0].ids, *middle]
    best = second.predictions[0]
    assert best.log_probability == pytest.approx(score(before, best.ids, right[0]), abs=1e-3)
    joint = list(fill_mask(model._loaded, passage, 3, joint=True))[-1].fillings[0]
    assert joint.log_probability >= first.predictions[0].log_probability + best.log_probability - 1e-3


def test_a_bart_whose_stacks_have_other_embeddings_is_refused(tmp_path):
    with pytest.raises(ClozelabError, match=r"embed_tokens\.weight is not the same as"):
        clozelab.load(save_tiny("bart", tmp_path, tie_word_embeddings=False))


@pytest.mark.parametrize("family", ["bart", "electra", "deberta-v2", "modernbert"])
def test_freezing_every_block_leaves_only_a_final_norm_in_the_body(tiny, family):
    body = Checkpoint(tiny(family), family).load(CPU).body.requires_grad_()
    freeze_from_below(body, 4)
    assert {name for name, each in body.named_parameters() if each.requires_grad} <= {"final_norm.weight"}
