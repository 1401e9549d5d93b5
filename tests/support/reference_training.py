"""Each task as it is usually written with `transformers`: its tokenizer, its model and its loss."""

import random
from statistics import fmean, pstdev

import torch
import transformers as hf

from core.data.forms.word_rows import Sentence

AUTO = {
    "classification": hf.AutoModelForSequenceClassification,
    "regression": hf.AutoModelForSequenceClassification,
    "tagging": hf.AutoModelForTokenClassification,
    "qa": hf.AutoModelForQuestionAnswering,
    "seq2seq": hf.AutoModelForSeq2SeqLM,
    "mlm": hf.AutoModelForMaskedLM,
    "causal": hf.AutoModelForCausalLM,
}


def first_pieces(words):
    return [place for place, word in enumerate(words) if word is not None and word != words[place - 1]]


def question_windows(tokenizer, example, length, stride):
    """Each window's inputs, and the characters of each of its context tokens."""
    found = tokenizer(
        example.text,
        example.pair,
        truncation="only_second",
        max_length=length,
        stride=stride,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
    )
    for window, offsets in enumerate(found.offset_mapping):
        places = {place: offsets[place] for place, side in enumerate(found.sequence_ids(window)) if side == 1}
        yield {name: found[name][window] for name in tokenizer.model_input_names}, places


def _features(task, tokenizer, examples, labels, recipe):
    length = recipe.max_length
    if task in ("mlm", "causal"):
        end = [tokenizer.eos_token_id] if task == "causal" else []
        ids = [
            token
            for each in examples
            for token in tokenizer(each.text, add_special_tokens=False).input_ids + end
        ]
        size = length - 2 * (task == "mlm")
        for start in range(0, len(ids) - 1, size):
            block = ids[start : start + size]
            yield (
                {"input_ids": [tokenizer.cls_token_id, *block, tokenizer.sep_token_id]}
                if task == "mlm"
                else {"input_ids": block, "labels": block}
            )
        return
    if task == "regression":  # our recipe standardises the targets, which changes no correlation
        values = [float(each.label) for each in examples]
        mean, spread = fmean(values), pstdev(values)
    for each in examples:
        if task == "qa":
            start, end = each.answers[0]
            for inputs, places in question_windows(tokenizer, each, length, recipe.stride):
                inside = [place for place, (first, last) in places.items() if first < end and start < last]
                whole = inside and places[inside[0]][0] <= start and end <= places[inside[-1]][1]
                yield inputs | {
                    "start_positions": inside[0] if whole else 0,
                    "end_positions": inside[-1] if whole else 0,
                }
        elif task == "tagging":
            encoding = tokenizer(
                list(each.words), is_split_into_words=True, truncation=True, max_length=length
            )
            targets = [-100] * len(encoding.input_ids)
            for place in first_pieces(encoding.word_ids()):
                targets[place] = labels.index(each.tags[encoding.word_ids()[place]])
            yield {**encoding, "labels": targets}
        elif task == "seq2seq":
            yield dict(tokenizer(each.text, text_target=each.label))
        else:
            label = (float(each.label) - mean) / spread if task == "regression" else labels.index(each.label)
            yield {**tokenizer(each.text, each.pair, truncation=True, max_length=length), "labels": label}


def train_reference(task, base, examples, recipe, out):
    hf.set_seed(recipe.seed)
    labels = sorted(
        {tag for each in examples for tag in (each.tags if isinstance(each, Sentence) else [each.label])}
    )
    head = {"num_labels": 1} if task == "regression" else {"id2label": dict(enumerate(labels))}
    tokenizer = hf.AutoTokenizer.from_pretrained(base)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = (
        AUTO[task]
        .from_pretrained(base, **head if task in ("classification", "regression", "tagging") else {})
        .train()
    )
    collators = {"tagging": hf.DataCollatorForTokenClassification, "mlm": hf.DataCollatorForLanguageModeling}
    collators |= dict.fromkeys(("seq2seq", "causal"), hf.DataCollatorForSeq2Seq)
    collate = collators.get(task, hf.DataCollatorWithPadding)(tokenizer)
    features, batches = list(_features(task, tokenizer, examples, labels, recipe)), []
    while len(batches) < recipe.max_steps:
        random.shuffle(features)
        batches += [
            features[start : start + recipe.batch_size]
            for start in range(0, len(features), recipe.batch_size)
        ]
    groups = [
        {
            "params": [each for each in model.parameters() if (each.ndim > 1) == decayed],
            "weight_decay": 0.01 * decayed,
        }
        for decayed in (True, False)
    ]
    optimiser = torch.optim.AdamW(groups, lr=recipe.learning_rate, fused=True)
    schedule = hf.get_linear_schedule_with_warmup(optimiser, recipe.max_steps // 10, recipe.max_steps)
    for batch in batches[: recipe.max_steps]:
        model(**collate(batch)).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)
    return out
