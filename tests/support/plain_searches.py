"""Contrastive and diverse search, straight from their papers, on a `transformers` model with no cache."""

import torch


@torch.no_grad()
def read(reference, prompt, written):
    """The next token's log-probabilities, and the decoder's last hidden states."""
    if reference.config.is_encoder_decoder:
        start = reference.config.decoder_start_token_id
        out = reference(
            input_ids=torch.tensor([prompt]),
            decoder_input_ids=torch.tensor([[start, *written]]),
            output_hidden_states=True,
        )
        return out.logits[0, -1].log_softmax(0), out.decoder_hidden_states[-1][0]
    out = reference(input_ids=torch.tensor([[*prompt, *written]]), output_hidden_states=True)
    return out.logits[0, -1].log_softmax(0), out.hidden_states[-1][0]


def contrastive(reference, prompt, alpha, k, length, ends):
    written = []
    while len(written) < length and not set(written) & set(ends):
        top, scores = read(reference, prompt, written)[0].topk(k), []
        for log_p, token in zip(top.values, top.indices.tolist(), strict=True):
            states = read(reference, prompt, [*written, token])[1]
            closest = torch.cosine_similarity(states[-1:], states[:-1]).max()
            scores.append((1 - alpha) * log_p.exp() - alpha * closest)
        written.append(int(top.indices[torch.stack(scores).argmax()]))
    return tuple(written)


def diverse(reference, prompt, size, count, penalty, length, ends):
    """Each group's best ids, with its score for a token. No text may end early."""
    groups = [[(0.0, ())] for _ in range(count)]
    for _ in range(length):
        taken = []
        for number, beams in enumerate(groups):
            options = []
            for score, ids in beams:
                row = read(reference, prompt, ids)[0].tolist()
                options += [
                    (score + value - penalty * taken.count(token), (*ids, token))
                    for token, value in enumerate(row)
                    if token not in ends
                ]
            groups[number] = sorted(options, reverse=True)[:size]
            taken += [ids[-1] for _, ids in groups[number]]
    return [(beams[0][0] / length, beams[0][1]) for beams in groups]
