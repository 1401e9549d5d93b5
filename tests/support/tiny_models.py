"""Tiny random models, built and saved by `transformers`, with tokenizers trained on the starter sample."""

import json
import shutil

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from resources import resource_path

SAMPLE = resource_path("samples/topics.tsv")
SENTENCES = [line.split("\t")[0] for line in SAMPLE.read_text(encoding="utf-8").splitlines()[1:]]
VOCABULARY = 600
CONTEXT = 64
ENCODERS = ("bert", "distilbert", "roberta", "xlm-roberta")
DECODERS = ("gpt2", "llama", "qwen2")
GENERATORS = (*DECODERS, "t5", "flan-t5")
# Only the tests of the families themselves go through these too.
MORE_ENCODERS = ("modernbert", "mpnet", "deberta-v2", "electra", "camembert")
MORE_DECODERS = ("gpt_neox", "qwen3")
ENCODER_DECODERS = ("t5", "flan-t5", "mt5", "bart", "marian")
CHAT_TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
    {% if message.role == 'system' and not message.content.endswith('.') %}
{{ raise_exception('it wants a full stop') }}
    {% endif %}
<|turn|>{{ message.role }}: {{ message.content | trim }}{{ eos_token }}
{% endfor %}
{% if add_generation_prompt %}<|turn|>assistant:{% endif %}"""


def _wordpiece():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    # The trainer numbers its ## letters in no fixed order, so they are given to it.
    letters = sorted(
        {letter for letter in tokenizer.normalizer.normalize_str("".join(SENTENCES)) if letter.isalnum()}
    )
    trainer = trainers.WordPieceTrainer(
        vocab_size=VOCABULARY,
        special_tokens=specials + [f"##{letter}" for letter in letters],
        show_progress=False,
    )
    tokenizer.train_from_iterator(SENTENCES, trainer)
    stored = json.loads(tokenizer.to_str())
    stored["added_tokens"] = stored["added_tokens"][: len(specials)]
    tokenizer = Tokenizer.from_str(json.dumps(stored))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def _byte_level(specials):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=specials,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(SENTENCES, trainer)
    if "<s>" in specials:
        tokenizer.post_processor = processors.RobertaProcessing(
            ("</s>", 2), ("<s>", 0), add_prefix_space=False
        )
    return tokenizer


def _unigram(specials, single, pair):
    """Every letter and the commonest words, so that it is the same each time."""
    words = [word.strip(".,?!") for sentence in SENTENCES for word in sentence.split()]
    common = sorted(set(filter(None, words)), key=lambda word: (-words.count(word), word))
    letters = sorted(set("".join(SENTENCES)) - {" "})
    pieces = [*specials, "▁", *letters, *(f"▁{word}" for word in common)][:VOCABULARY]
    scored = [(piece, 0.0 if piece in specials else -3 - index / 100) for index, piece in enumerate(pieces)]
    tokenizer = Tokenizer(models.Unigram(scored, unk_id=specials.index("<unk>")))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    tokenizer.add_special_tokens(specials)
    named = [(name, specials.index(name)) for name in ("<s>", "</s>") if name in specials]
    tokenizer.post_processor = processors.TemplateProcessing(single=single, pair=pair, special_tokens=named)
    return tokenizer


def tokenizer_for(family):
    roberta_specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if family in ("bert", "distilbert", "electra", "deberta-v2"):
        return _wordpiece()
    if family in ("xlm-roberta", "camembert"):
        return _unigram(roberta_specials, "<s> $A </s>", "<s> $A </s> </s> $B </s>")
    if family in ("t5", "flan-t5", "mt5", "marian"):
        sentinels = [f"<extra_id_{index}>" for index in range(8)]
        return _unigram(["<pad>", "</s>", "<unk>", *sentinels], "$A </s>", "$A </s> $B </s>")
    if family in ("llama", "qwen2", "qwen3"):
        return _byte_level(["<|endoftext|>", "<|turn|>"])
    return _byte_level(
        roberta_specials if family in ("roberta", "bart", "mpnet", "modernbert") else ["<|endoftext|>"]
    )


def reference_config(family, **extra):
    bert = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 48}
    roberta = bert | {"max_position_embeddings": CONTEXT + 2, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
    t5 = {"d_model": 32, "d_kv": 12, "d_ff": 48, "num_layers": 2, "num_heads": 3, "decoder_start_token_id": 0}
    t5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 16}
    llama = bert | {
        "max_position_embeddings": CONTEXT,
        "num_key_value_heads": 2,
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    bart = {"d_model": 32, "encoder_layers": 3, "decoder_layers": 2, "max_position_embeddings": CONTEXT}
    bart |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4}
    bart |= {"encoder_ffn_dim": 48, "decoder_ffn_dim": 40}
    marian = {"pad_token_id": 0, "decoder_start_token_id": 0, "eos_token_id": 1, "forced_eos_token_id": None}
    modern = {"num_hidden_layers": 4, "local_attention": 8, "max_position_embeddings": 16 * CONTEXT}
    modern |= {"pad_token_id": 1, "bos_token_id": 0, "cls_token_id": 0, "eos_token_id": 2, "sep_token_id": 2}
    deberta = {"relative_attention": True, "share_att_key": True, "position_biased_input": False}
    deberta |= {"norm_rel_ebd": "layer_norm", "pos_att_type": ["p2c", "c2p"], "position_buckets": 16}
    deberta |= {"max_position_embeddings": CONTEXT, "pooler_hidden_size": 32}
    neox = {"max_position_embeddings": CONTEXT, "rotary_pct": 0.5, "bos_token_id": 0, "eos_token_id": 0}
    kind, settings = {
        "modernbert": (hf.ModernBertConfig, bert | modern),
        "mpnet": (hf.MPNetConfig, bert | {"max_position_embeddings": CONTEXT + 2}),
        "deberta-v2": (hf.DebertaV2Config, bert | deberta),
        "electra": (hf.ElectraConfig, bert | {"embedding_size": 20, "max_position_embeddings": CONTEXT}),
        "camembert": (hf.CamembertConfig, roberta),
        "gpt_neox": (hf.GPTNeoXConfig, bert | neox),
        "qwen3": (hf.Qwen3Config, llama | {"head_dim": 12, "tie_word_embeddings": True}),
        "mt5": (hf.MT5Config, t5 | {"num_decoder_layers": 2}),
        "bart": (hf.BartConfig, bart | {"forced_eos_token_id": None}),
        "marian": (
            hf.MarianConfig,
            bart | marian | {"scale_embedding": True, "activation_function": "swish"},
        ),
        "bert": (hf.BertConfig, bert | {"max_position_embeddings": CONTEXT}),
        "distilbert": (
            hf.DistilBertConfig,
            {"dim": 32, "n_layers": 2, "n_heads": 4, "hidden_dim": 48, "max_position_embeddings": CONTEXT},
        ),
        "roberta": (hf.RobertaConfig, roberta),
        "xlm-roberta": (hf.XLMRobertaConfig, roberta),
        "gpt2": (
            hf.GPT2Config,
            {
                "n_embd": 32,
                "n_layer": 2,
                "n_head": 4,
                "n_positions": CONTEXT,
                "bos_token_id": 0,
                "eos_token_id": 0,
            },
        ),
        "llama": (hf.LlamaConfig, llama | {"head_dim": 12, "tie_word_embeddings": True}),
        "qwen2": (hf.Qwen2Config, llama),
        "t5": (hf.T5Config, t5),
        "flan-t5": (
            hf.T5Config,
            t5
            | {
                "feed_forward_proj": "gated-gelu",
                "tie_word_embeddings": False,
                "num_layers": 3,
                "num_decoder_layers": 2,
            },
        ),
    }[family]
    return kind(vocab_size=VOCABULARY, **settings | extra)


def reference_class(family):
    if family == "bert":
        return hf.AutoModelForPreTraining
    if family in ENCODERS + MORE_ENCODERS:
        return hf.AutoModelForMaskedLM
    return hf.AutoModelForSeq2SeqLM if family in ENCODER_DECODERS else hf.AutoModelForCausalLM


def save_tiny(family, folder, auto_class=None, *, scrambled=True, **extra):
    """`scrambled` moves every parameter, so that a swapped bias or norm cannot pass as zeros or ones."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(7)
        model = (auto_class or reference_class(family)).from_config(reference_config(family, **extra))
        if family in ("flan-t5", "mt5"):
            model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight) * 0.2)
        for parameter in model.parameters() if scrambled else ():
            if parameter.requires_grad:  # Marian's waves are fixed
                parameter += torch.randn_like(parameter) * 0.15
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_()
    model.save_pretrained(folder)
    tokenizer_for(family).save(str(folder / "tokenizer.json"))
    if family == "llama":
        named = {"bos_token": "<|endoftext|>", "eos_token": "<|endoftext|>", "chat_template": CHAT_TEMPLATE}
        (folder / "tokenizer_config.json").write_text(json.dumps(named), encoding="utf-8")
    return folder


def load_reference(family, folder, auto_class=None):
    return (
        (auto_class or reference_class(family))
        .from_pretrained(folder, attn_implementation="eager", dtype=torch.float32)
        .eval()
    )


def edit_json(path, **changes):
    """A change to None removes the key."""
    merged = json.loads(path.read_text(encoding="utf-8")) | changes
    kept = {key: value for key, value in merged.items() if value is not None or key not in changes}
    path.write_text(json.dumps(kept), encoding="utf-8")


def as_sentence_encoder(folder, target):
    shutil.copytree(folder, target)
    steps = [{"type": "models.Transformer"}, {"type": "models.Pooling", "path": "pool"}]
    (target / "modules.json").write_text(json.dumps(steps))
    (target / "pool").mkdir()
    (target / "pool/config.json").write_text('{"pooling_mode": "mean"}')
    return target
