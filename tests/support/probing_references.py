"""Sentence scores, ablation and patching, written plainly on `transformers` with torch's own hooks."""

from contextlib import ExitStack, contextmanager

import torch


def pseudo_log_likelihood(model, backend, text, mask_id, scoring="word-l2r"):
    encoding, total = backend.encode(text), 0.0
    for place, word in enumerate(encoding.word_ids):
        if word is not None:
            ids = list(encoding.ids)
            for other in range(place, len(ids)):
                if other == place or (scoring == "word-l2r" and encoding.word_ids[other] == word):
                    ids[other] = mask_id
            logits = model(torch.tensor([ids]))[0][0, place]
            total += float(logits.log_softmax(-1)[encoding.ids[place]])
    return total


def log_likelihood(model, backend, text):
    ids = [model.config.bos_token_id, *backend.encode(text, add_special_tokens=False).ids]
    rows = model(torch.tensor([ids])).logits[0].log_softmax(-1)
    return sum(float(rows[place, token]) for place, token in enumerate(ids[1:]))


def span_log_likelihood(model, backend, text):
    """Each word in turn is T5's first sentinel, or BART's mask."""
    encoding, total, sentinel = backend.encode(text), 0.0, backend.token_to_id("<extra_id_0>")
    for word in sorted(set(encoding.word_ids) - {None}):
        places = [place for place, own in enumerate(encoding.word_ids) if own == word]
        before, pieces, after = (
            encoding.ids[: places[0]],
            encoding.ids[places[0] : places[-1] + 1],
            encoding.ids[places[-1] + 1 :],
        )
        gap, lead = (sentinel, [sentinel]) if sentinel else (backend.token_to_id("<mask>"), before)
        written = [model.config.decoder_start_token_id, *lead, *pieces]
        logits = model(
            torch.tensor([[*before, gap, *after]]), decoder_input_ids=torch.tensor([written])
        ).logits
        rows = logits[0, len(lead) :].log_softmax(-1)
        total += sum(float(rows[place, token]) for place, token in enumerate(pieces))
    return total


def modules(model, part, layer):
    """The attention's output projection, the feed-forward's last layer, and the block."""
    kind = model.config.model_type
    if kind == "bert":
        block = model.bert.encoder.layer[layer]
        return block.attention.output.dense, block.output.dense, block
    if kind == "gpt2":
        block = model.transformer.h[layer]
        return block.attn.c_proj, block.mlp, block
    if kind == "llama":
        block = model.model.layers[layer]
        return block.self_attn.o_proj, block.mlp, block
    block = (model.decoder if part else model.encoder).block[layer]
    attention = block.layer[1].EncDecAttention if part == "cross" else block.layer[0].SelfAttention
    return attention.o, block.layer[-1].DenseReluDense, block


def on_heads(model, part, layer, change):
    """`change` takes and gives [batch, length, heads, head_width]."""

    def hook(_, inputs):
        heads = inputs[0].unflatten(-1, (model.config.num_attention_heads, -1)).clone()
        return (change(heads).flatten(-2),)

    return modules(model, part, layer)[0].register_forward_pre_hook(hook)


def on_output(module, change):
    def hook(_, __, output):
        return (
            (change(output[0].clone()), *output[1:]) if isinstance(output, tuple) else change(output.clone())
        )

    return module.register_forward_hook(hook)


def setting(index, value):
    def change(x):
        x[index] = value
        return x

    return change


@contextmanager
def switched_off(model, *names, means=None):
    """Names such as 2.1, decoder.1.3, or 2 for a layer."""
    with ExitStack() as handles:
        for name in names:
            part, *numbers = name.split(".") if name[0].isalpha() else ["", *name.split(".")]
            layer, *head = (int(each) - 1 for each in numbers)
            if head:
                change = setting((..., head[0], slice(None)), means[name] if means else 0)
                handles.enter_context(on_heads(model, part, layer, change))
                continue
            outputs = list(modules(model, part, layer)[:2])
            outputs += [modules(model, "cross", layer)[0]] if part else []
            for module in outputs:
                handles.enter_context(on_output(module, torch.zeros_like))
        yield


def patching(model, clean, corrupt, read, site, part, layers):
    """`clean` and `corrupt` are the model's arguments, and `read` gives the logit difference."""

    def run(arguments, layer=None, change=None):
        with ExitStack() as handles:
            if change and site == "heads":
                handles.enter_context(on_heads(model, part, layer, change))
            elif change:
                handles.enter_context(
                    on_output(modules(model, part, layer)[1 + (site == "residual")], change)
                )
            return read(model(**arguments)[0][0])

    good, bad, effects = run(clean), run(corrupt), []
    for layer in range(layers):
        kept = []
        run(clean, layer, lambda x, kept=kept: kept.append(x.clone()) or x)
        axis = 2 if site == "heads" else 1
        indices = [(*[slice(None)] * axis, column) for column in range(kept[0].shape[axis])]
        effects.append(
            [(run(corrupt, layer, setting(at, kept[0][at])) - bad) / (good - bad) for at in indices]
        )
    return good, bad, effects
