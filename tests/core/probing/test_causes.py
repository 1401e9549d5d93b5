import numpy as np
import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer

import clozelab
from clozelab import ClozelabError
from core.data.probe_sets.items import SetSource
from core.data.probe_sets.reading import read_set
from core.interpret.causes.head_ranking import split_in_halves
from core.interpret.causes.prompts import read_prompt
from core.interpret.induction import repeated_tokens
from core.interpret.requests import AttentionRequest, InfluenceRequest, QueryAndKeyRequest
from core.interpret.results import Attended, Influence, QueryAndKey
from core.models.checkpoints import Checkpoint
from core.models.shared import shared_model
from core.models.units import Unit
from core.probing.passage import Passage
from core.probing.requests import FillMaskRequest
from core.probing.results import JointlyFilled, MasksFilled
from core.storage.compute import Compute
from tests.support import probing_references as plain
from tests.support.jobs import last, value_of
from tests.support.tiny_models import MORE_DECODERS, MORE_ENCODERS, SENTENCES, load_reference

pytestmark = pytest.mark.filterwarnings("ignore::clozelab.ClozelabWarning")
CLEAN, CORRUPT, WORDS = (
    "it is in the [MASK] of it",
    "it is of the [MASK] of it",
    {"answer": "a", "foil": "the"},
)
IOI = "When Mary and John went to the store, {} gave a drink to"


class Reference:
    """A model of `transformers`, asked about a text's one mask."""

    def __init__(self, family, folder, model=None):
        self.family, self.model = family, model or load_reference(family, folder)
        self.backend = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def ids(self, text):
        return self.backend.encode(text, add_special_tokens=False).ids

    def token(self, word):
        return self.ids(f"the {word}")[-1]

    def arguments(self, text):
        """The model's arguments, and the place that predicts."""
        before, _, after = (each.strip() for each in text.partition("[MASK]"))
        if self.family == "bert":
            ids = self.backend.encode(text).ids
            return {"input_ids": torch.tensor([ids])}, ids.index(self.backend.token_to_id("[MASK]"))
        if self.family != "t5":
            return {"input_ids": torch.tensor([[self.model.config.bos_token_id, *self.ids(before)]])}, -1
        sentinel = self.backend.token_to_id("<extra_id_0>")
        source = [*self.ids(before), sentinel, *self.backend.encode(after).ids]
        return {"input_ids": torch.tensor([source]), "decoder_input_ids": torch.tensor([[0, sentinel]])}, -1

    @torch.no_grad()
    def patching(self, clean, corrupt, answer, foil, site, part=""):
        (first, place), (second, _) = self.arguments(clean), self.arguments(corrupt)
        good, bad, config = self.token(answer), self.token(foil), self.model.config
        layers = config.num_decoder_layers if part else config.num_hidden_layers

        def read(logits):
            return float(logits[place, good] - logits[place, bad])

        return plain.patching(self.model, first, second, read, site, part, layers)


@pytest.mark.parametrize("site", ["heads", "residual", "feed-forward"])
@pytest.mark.parametrize("family", ["bert", "gpt2", "llama", "t5"])
def test_patching_equals_hooks_on_transformers(tiny, family, site):
    found = clozelab.patch(tiny(family), clean=CLEAN, corrupt=CORRUPT, **WORDS, site=site)
    maps = {"": found.effects}
    if family == "t5":
        maps |= {"decoder": found.decoder_effects} | (
            {"cross": found.cross_effects} if site == "heads" else {}
        )
    for part, effects in maps.items():
        clean, corrupt, expected = Reference(family, tiny(family)).patching(
            CLEAN, CORRUPT, *WORDS.values(), site, part
        )
        assert (found.clean, found.corrupt) == pytest.approx((clean, corrupt), abs=1e-3)
        np.testing.assert_allclose(effects, expected, atol=1e-3)
    assert np.abs(found.effects).max() > 0.01


@pytest.mark.parametrize("family", [*MORE_ENCODERS, *MORE_DECODERS, "distilbert", "roberta", "bart"])
def test_in_every_family_the_last_residual_at_the_prediction_restores_all(tiny, family):
    found = clozelab.patch(tiny(family), clean=CLEAN, corrupt=CORRUPT, **WORDS, site="residual")
    effects = (found.decoder_effects or found.effects)[-1]
    assert sorted(effects) == pytest.approx([0] * (len(effects) - 1) + [1], abs=5e-3)


def test_patching_a_model_with_a_head_off(tiny):
    found = clozelab.patch(tiny("gpt2"), clean=CLEAN, corrupt=CORRUPT, **WORDS, ablate=["1.2"])
    reference = Reference("gpt2", tiny("gpt2"))
    with plain.switched_off(reference.model, "1.2"):
        np.testing.assert_allclose(
            found.effects, reference.patching(CLEAN, CORRUPT, "a", "the", "heads")[2], atol=1e-3
        )


@pytest.mark.real_models
def test_patching_finds_the_indirect_object_circuit(real):
    real("gpt2")
    found = clozelab.patch(
        "gpt2", clean=IOI.format("John"), corrupt=IOI.format("Mary"), answer="Mary", foil="John"
    )
    ranked = [
        f"{each['layer']}.{each['head']}" for each in sorted(found.rows, key=lambda each: each["effect"])
    ]
    assert ranked[0] == "11.8"
    assert {"10.10", "9.7"} <= set(ranked[-3:])


@pytest.mark.acceptance
@pytest.mark.real_models
@pytest.mark.parametrize(
    ("family", "name"), [("gpt2", "gpt2"), ("bert", "bert-base-uncased"), ("t5", "t5-small")]
)
def test_real_models_patch_and_ablate_as_hooks_do(real, family, name, record_property):
    loader = {
        "gpt2": hf.AutoModelForCausalLM,
        "bert": hf.AutoModelForMaskedLM,
        "t5": hf.AutoModelForSeq2SeqLM,
    }
    reference = Reference(family, real(name), loader[family].from_pretrained(real(name)))
    clean, corrupt = (IOI.format(each) + " [MASK] today." for each in ("John", "Mary"))
    found = clozelab.patch(name, clean=clean, corrupt=corrupt, answer="Mary", foil="John")
    difference = np.abs(
        np.subtract(found.effects, reference.patching(clean, corrupt, "Mary", "John", "heads")[2])
    ).max()
    arguments, place = reference.arguments(clean)
    with plain.switched_off(reference.model, "5.3", "2"), torch.no_grad():
        expected = reference.model(**arguments).logits[0, place].log_softmax(-1).max()
    best = clozelab.lens(name, clean, ablate=["5.3", "2"]).layers[-1][0]
    record_property("largest differences", (difference, abs(np.log(best.probability) - float(expected))))
    assert difference < 1e-3
    assert np.log(best.probability) == pytest.approx(float(expected), abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"corrupt": "it is the [MASK]"}, "as many tokens, and .* reads 9 in the clean text and 6"),
        ({"corrupt": "it is the [MASK] of of it"}, "at the same token"),
        ({"corrupt": CLEAN.upper()}, "as the same tokens"),
        ({"answer": "quokka"}, r"“quokka” is qu \+ "),
        ({"answer": "☃"}, "cannot spell"),
        ({"answer": "THE"}, "the same token"),
        ({"clean": "[MASK] is [MASK]"}, "has 2 masks"),
        ({"clean": " "}, "from 1 to"),
        ({"site": "neurons"}, "site must be one of"),
    ],
)
def test_what_cannot_be_patched_is_refused(tiny, changes, why):
    with pytest.raises(ClozelabError, match=why):
        clozelab.patch(tiny("bert"), **{"clean": CLEAN, "corrupt": CORRUPT, **WORDS} | changes)


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_the_map_of_heads_equals_one_ablation_at_a_time(tiny, tmp_path, family):
    lines = [f"{' '.join(each.split()[:2])} [is|zebras] here" for each in SENTENCES[:9]]
    (path := tmp_path / "set.txt").write_text("\n".join(lines))
    found = clozelab.rank_heads(tiny(family), path, heads=3, seed=1)
    halves = [tmp_path / "first.txt", tmp_path / "second.txt"]
    split = split_in_halves(value_of(read_set(SetSource((path,)))), 40, 1)
    assert sorted(item.line for half in split for item in half) == list(range(1, 10))
    for own, items in zip(halves, split, strict=True):
        own.write_text("\n".join(" | ".join(item.texts) for item in items))

    def margin(half, *units):
        return np.mean(
            [row["good"] - row["bad"] for row in clozelab.probe(tiny(family), half, ablate=units).rows]
        )

    prefixes, intact = (
        {"decoder": "decoder." * (family == "t5"), "cross-attention": "cross."},
        margin(halves[0]),
    )
    effects = {
        f"{prefixes.get(row['part'], '')}{row['layer']}.{row['head']}": row["effect"] for row in found.rows
    }
    assert effects == pytest.approx({name: margin(halves[0], name) - intact for name in effects}, abs=1e-3)
    assert found.chosen == sorted(effects, key=effects.get)[:3]
    assert (found.intact.margin, found.without.margin) == pytest.approx(
        (margin(halves[1]), margin(halves[1], *found.chosen)), abs=1e-3
    )
    assert len({each.margin for each in found.controls}) > 5  # five other heads make ten sets of three
    assert found.as_harmful == sum(each.margin <= found.without.margin for each in found.controls)
    assert (found.halves, len(found.controls)) == ([5, 4], 20)


def test_heads_that_are_off_stay_off_in_the_map_and_few_controls_give_no_verdict(tiny, tmp_path):
    (path := tmp_path / "set.txt").write_text("the [is|zebras] here\nthe [was|quokka] here")
    found = clozelab.rank_heads(tiny("gpt2"), path, heads=1, ablate=["decoder.1"])
    rows = clozelab.probe(tiny("gpt2"), path, ablate=["1"]).rows
    assert min(abs(row["good"] - row["bad"] - found.intact.margin) for row in rows) < 1e-3
    assert (found.effects[0], found.chosen[0][0]) == ([0] * 4, "2")
    assert len({each.margin for each in found.controls}) == 3
    assert "only 3 choices, too few for a control" in str(found)


@pytest.mark.parametrize("text", ["it is\n", "it is\n[MASK]", "it is\n [MASK]"])
def test_a_decoder_reads_the_line_break_before_its_prediction(tiny, text):
    reference = Reference("gpt2", tiny("gpt2"))
    ids = [reference.model.config.bos_token_id, *reference.backend.encode("it is\n").ids]
    model = value_of(shared_model(str(tiny("gpt2")), Compute("cpu")))
    assert value_of(read_prompt(model, text)).prediction_site.ids == tuple(ids)


def test_patching_names_its_tokens_and_takes_a_sentinel_for_a_mask(tiny):
    first, second = (
        clozelab.patch(tiny("t5"), clean=f"it is {gap}", corrupt=f"the is {gap}", answer="the", foil="is")
        for gap in ("[MASK]", "<extra_id_0>")
    )
    assert (first.effects, first.answer) == (second.effects, "␣the")


def test_a_token_that_no_typed_word_gives_has_no_word(tiny):
    tokenizer = Reference("gpt2", tiny("gpt2")).backend
    for spelled, word in ((" the", "the"), (",", None)):
        (target,) = tokenizer.encode(spelled).ids
        request = InfluenceRequest(str(tiny("gpt2")), Passage("it is [MASK]"), target=target)
        assert next(each for each in request.run() if isinstance(each, Influence)).word == word


def test_one_item_cannot_be_halved(tiny, tmp_path):
    (path := tmp_path / "set.txt").write_text("It [is|are] here\nIt [is|are] here")
    with pytest.raises(ClozelabError, match="Each half of the set needs a pair"):
        clozelab.rank_heads(tiny("gpt2"), path)


@pytest.mark.parametrize("family", ["gpt2", "t5"])
def test_generating_with_a_head_off_equals_hooks_and_leaves_other_columns_alone(tiny, family):
    reference, options = Reference(family, tiny(family)), {"max_new_tokens": 8, "min_new_tokens": 8}
    prompt, units = (
        torch.tensor([reference.backend.encode("it is").ids]),
        ["1", "2.1"] + ["cross.1.2"] * (family == "t5"),
    )
    intact = reference.model.generate(prompt, **options)[0, -8:].tolist()
    with plain.switched_off(reference.model, *units):
        expected = reference.model.generate(prompt, **options)[0, -8:].tolist()
    strategies = ["greedy", "greedy:" + ",".join(f"ablate={each}" for each in units)]
    assert [
        each.ids
        for each in clozelab.generate(tiny(family), "it is", strategies=strategies, **options).results
    ] == [intact, expected]
    assert (
        clozelab.generate(tiny(family), "it is", strategies="greedy", ablate=units, **options).results[0].ids
        == expected
    )
    assert intact != expected


def test_filling_a_mask_with_a_head_off_equals_hooks(tiny):
    reference = Reference("bert", tiny("bert"))
    arguments, place = reference.arguments(CLEAN)
    with plain.switched_off(reference.model, "2.1"), torch.no_grad():
        expected = reference.model(**arguments)[0][0, place].softmax(-1).topk(5)
    found = clozelab.fill_mask(clozelab.load(tiny("bert")), CLEAN, ablate=["2.1"]).masks[0].predictions
    assert [each.id for each in found] == expected.indices.tolist()
    assert [each.probability for each in found] == pytest.approx(expected.values.tolist(), abs=1e-5)


@pytest.mark.parametrize("family", ["gpt2", "llama", "t5"])
def test_the_lens_of_a_decoder_equals_its_final_norm_and_head_on_each_layer(tiny, family):
    reference = Reference(family, tiny(family))
    model, (arguments, place) = reference.model, reference.arguments(CLEAN)
    with torch.no_grad():
        output = model(**arguments, output_hidden_states=True)
        if family == "t5":
            states, norm = (
                output.decoder_hidden_states,
                lambda x: model.decoder.final_layer_norm(x) * model.model_dim**-0.5,
            )
        else:
            states, norm = (
                output.hidden_states,
                model.transformer.ln_f if family == "gpt2" else model.model.norm,
            )
        rows = [*(model.lm_head(norm(each[0, place])) for each in states[:-1]), output.logits[0, place]]
    found = clozelab.lens(tiny(family), CLEAN, foil="a")
    assert [each[0].probability for each in found.layers] == pytest.approx(
        [float(row.softmax(-1).max()) for row in rows], rel=1e-3
    )
    assert [each.probability for each in found.foil] == pytest.approx(
        [float(row.softmax(-1)[reference.token("a")]) for row in rows], rel=1e-3
    )


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_why_this_word_and_not_that_one(tiny, family):
    reference = Reference(family, tiny(family))
    (arguments, place), table = (
        reference.arguments(CLEAN),
        reference.model.get_input_embeddings().weight.detach(),
    )
    found, ids = clozelab.explain(tiny(family), CLEAN, **WORDS), arguments.pop("input_ids")[0]
    words = [each for each in found.words if each.occlusion is not None]
    assert [each.word for each in words] == ["it", "is", "in", "the"] + ["of", "it"] * (family != "gpt2")
    places = [number + (family != "t5") for number in (0, 1, 2, 3, 5, 6)[: len(words)]]
    missing = table[reference.backend.token_to_id("[MASK]")] if family == "bert" else table.mean(0)

    def difference(vectors):
        repeated = {name: each.expand(len(vectors), -1) for name, each in arguments.items()}
        logits = reference.model(inputs_embeds=vectors, **repeated)[0][:, place]
        return logits[:, reference.token("a")] - logits[:, reference.token("the")]

    def without(*gone):
        return table[ids].index_copy(0, torch.tensor(gone, dtype=torch.long), missing.expand(len(gone), -1))

    whole, bare, *each_gone = difference(
        torch.stack([without(), without(*places), *map(without, places)])
    ).tolist()
    assert (found.score, found.baseline) == pytest.approx((whole, bare), abs=1e-3)
    assert [each.occlusion for each in words] == pytest.approx([whole - each for each in each_gone], abs=1e-3)
    change = without() - without(*places)
    path = (without(*places) + (torch.arange(500)[:, None, None] + 0.5) / 500 * change).requires_grad_()
    shares = (torch.autograd.grad(difference(path).sum(), path)[0].mean(0) * change).sum(1)[places]
    assert [each.gradients for each in words] == pytest.approx(shares.tolist(), abs=0.02)
    assert found.completeness_error == pytest.approx(
        sum(each.gradients for each in words) - whole + bare, abs=1e-3
    )


def test_a_decoder_fills_masks_and_scores_candidates_from_the_left(tiny):
    reference, folder = Reference("gpt2", tiny("gpt2")), str(tiny("gpt2"))

    @torch.no_grad()
    def score(text):
        return plain.log_likelihood(reference.model, reference.backend, text)

    passage = Passage("it is [MASK] left").hiding((3, 5))
    hidden, typed = last(FillMaskRequest(folder, passage, candidates=("quokka",)).run(), MasksFilled).per_mask
    assert hidden.original.log_probability == pytest.approx(score("it is") - score("it"), abs=1e-3)
    assert typed.candidates[0].log_probability == pytest.approx(
        score("it is quokka") - score("it is"), abs=1e-3
    )
    two = Passage("it is [MASK] [MASK]")
    greedy = reference.model.generate(
        reference.arguments(two.text)[0]["input_ids"], max_new_tokens=2, min_new_tokens=2
    )
    masks = last(FillMaskRequest(folder, two).run(), MasksFilled).per_mask
    assert [each.predictions[0].ids[0] for each in masks] == greedy[0, -2:].tolist()
    best = last(FillMaskRequest(folder, two, joint=True).run(), JointlyFilled).fillings[0]
    assert best.log_probability >= sum(each.predictions[0].log_probability for each in masks) - 1e-4


def test_the_induction_score_equals_its_definition(tiny):
    tokens = repeated_tokens(Checkpoint(tiny("gpt2"), "gpt2").load(torch.device("cpu")))
    model, half = load_reference("gpt2", tiny("gpt2")), len(tokens) // 2
    ids = [model.config.bos_token_id, *tokens]
    with torch.no_grad():
        weights = torch.cat(model(torch.tensor([ids]), output_attentions=True).attentions)
    expected = sum(weights[:, :, at, ids.index(ids[at]) + 1] for at in range(1 + half, len(ids))) / half
    found = [row["induction"] for row in clozelab.attention(tiny("gpt2"), "it is").rows]
    assert found == pytest.approx(expected.flatten().tolist(), abs=1e-5)


@pytest.mark.real_models
def test_gpt2s_known_induction_heads_come_first(real):
    real("gpt2")
    rows = sorted(clozelab.attention("gpt2", "A cat").rows, key=lambda each: -each["induction"])
    assert {f"{each['layer']}.{each['head']}" for each in rows[:5]} == {"6.2", "6.6", "7.10", "8.3", "8.11"}


@pytest.mark.parametrize(
    ("family", "part", "has_bias"),
    [
        ("bert", "", False),
        ("llama", "", False),
        ("deberta-v2", "", True),
        ("t5", "decoder", True),
        ("t5", "cross", False),
    ],
)
def test_a_query_and_a_key_make_the_weight_that_attention_shows(tiny, family, part, has_bias):
    asked = {"model": str(tiny(family)), "passage": Passage("it is in the"), "output": "it is the"}
    attention = next(
        each for each in last(AttentionRequest(**asked).run(), Attended).maps if each.part == part
    )
    found = [
        last(QueryAndKeyRequest(**asked, head=Unit(1, 2, part), query=2, key=key).run(), QueryAndKey)
        for key in range(len(attention.keys))
    ]
    scores = torch.tensor(
        [each.product * each.scale + (each.bias if has_bias or not each.weight else 0) for each in found]
    )
    assert scores.softmax(0).tolist() == pytest.approx(attention.weights[1, 2, 2].tolist(), abs=1e-5)
    assert (abs(found[0].bias) > 1e-3) == has_bias
    assert found[0].keys == (3 if attention.causal else len(found))
