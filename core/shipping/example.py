"""The few lines that show how to call an exported model."""

from collections.abc import Sequence

from core.models.config import PAIRS_KEY, THRESHOLD_KEY, Head
from core.shipping.graphs import Graph, SentenceEncoder, TokenScorer
from core.text.spelling import Scheme

_FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
_START = """# pip install onnxruntime tokenizers
import json
import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import, or ONNX Runtime reports to Microsoft

import onnxruntime
from tokenizers import Tokenizer

folder = Path(__file__).parent
session = onnxruntime.InferenceSession(folder / "model.onnx")
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))  # it pads, and keeps {limit:,} tokens
tokenizer.encode_special_tokens = True  # so that a typed [SEP] stays text
labels = json.loads((folder / "labels.json").read_bytes())

texts = {texts}
encoded = tokenizer.encode_batch({given})
inputs = {{
{inputs}
}}
{outputs} = session.run(None, inputs)
"""
_CLASS = """for text, row in zip(texts, probabilities):
    print(text, labels[row.argmax()], row.max())
"""
_LABELS = """for text, row in zip(texts, probabilities):
    print(text, [label for label, chance in zip(labels, row) if chance >= {threshold}])
"""
_TAGS = """for words, each, rows in zip(texts, encoded, probabilities):
    first_pieces = (each.word_ids.index(word) for word in range(len(words)))
    print([(word, labels[rows[piece].argmax()]) for word, piece in zip(words, first_pieces)])
"""
_SPAN = """for (_, context), each, starts, ends in zip(texts, encoded, start_logits, end_logits):
    inside = [place for place, part in enumerate(each.sequence_ids) if part == 1]
    spans = ((first, last) for first in inside for last in inside if 0 <= last - first < 30)
    first, last = max(spans, key=lambda span: starts[span[0]] + ends[span[1]])
    print(context[each.offsets[first][0] : each.offsets[last][1]].strip())
"""


def example_of(graph: Graph, max_tokens: int) -> str:
    config, given = graph.model.config, "texts"
    texts: Sequence[object] = ["My card has not arrived.", "Ada moved to Lima in May."]
    if isinstance(graph, SentenceEncoder):
        text = f"{graph.pooling.prompt!r} + text" if graph.pooling.prompt else "text"
        text = f"({text}).lower()" if graph.pooling.lowercase else text
        given = given if text == "text" else f"[{text} for text in texts]"
        end = "print(embedding @ embedding.T)\n"
    elif isinstance(graph, TokenScorer) and graph.head is Head.TAGGER:
        texts, end = [["Ada", "moved", "to", "Lima", "."]], _TAGS
        spaced = graph.model.tokenizer.scheme is Scheme.BYTE_LEVEL  # a word's first piece holds its space
        words = '[[" " + word for word in words] for words in texts]' if spaced else "texts"
        given = f"{words}, is_pretokenized=True"
    elif isinstance(graph, TokenScorer):
        texts, end = [("Where did Ada move?", texts[1])], _SPAN
    else:
        texts, given = (
            ([tuple(texts)], "[(first.strip(), second.strip()) for first, second in texts]")
            if config.stored.get(PAIRS_KEY)
            else (texts, "[text.strip() for text in texts]")  # as in training
        )
        end = _CLASS if "probabilities" in graph.outputs else "print(logits[:, 0])\n"
        if config.is_multi_label:
            end = _LABELS.format(threshold=float(config.stored.get(THRESHOLD_KEY, 0.5)))
    inputs = "\n".join(f'    "{name}": [each.{_FIELDS[name]} for each in encoded],' for name in graph.inputs)
    outputs = ", ".join(graph.outputs) if len(graph.outputs) > 1 else f"({graph.outputs[0]},)"
    start = _START.format(limit=max_tokens, texts=texts, given=given, inputs=inputs, outputs=outputs)
    if isinstance(graph, SentenceEncoder):
        start = "".join(
            line for line in start.splitlines(True) if "labels" not in line and line != "import json\n"
        )
    return start + end
