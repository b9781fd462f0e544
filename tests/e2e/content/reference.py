"""Scores texts with transformers, over the windows that Belay reads."""

import json
import string
import sys
from pathlib import Path

import torch
import transformers


def make_deberta(folder):
    """The architecture and the kind of tokenizer of DeBERTa-v3, small and with random weights."""
    pieces = ["▁", "▁the", "▁a", "▁is", "in", "re", *string.ascii_letters, *string.digits, *string.punctuation]
    marks = [(mark, 0.0) for mark in ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "[MASK]"]]
    vocabulary = marks + [(piece, -1.0 - index / 50) for index, piece in enumerate(pieces)]
    transformers.DebertaV2Tokenizer(vocab=vocabulary).save_pretrained(folder)
    config = transformers.DebertaV2Config(
        vocab_size=len(vocabulary),
        hidden_size=16,
        pooler_hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        relative_attention=True,
        position_buckets=256,
        norm_rel_ebd="layer_norm",
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        # Large enough that a wrong position would show in the scores.
        initializer_range=0.4,
        id2label={0: "SAFE", 1: "INJECTION"},
    )
    torch.manual_seed(0)
    transformers.DebertaV2ForSequenceClassification(config).save_pretrained(folder)


def read(text):
    size = asked["window"] - 2
    ids = tokenizer(text, add_special_tokens=False)["input_ids"]
    last = max(len(ids) - size, 0)
    scores = []
    for start in [*range(0, last, size - size // 4), last]:
        window = [tokenizer.cls_token_id, *ids[start : start + size], tokenizer.sep_token_id]
        logits = model(torch.tensor([window])).logits[0].double()
        scores.append((logits.sigmoid() if len(logits) == 1 else logits.softmax(0))[asked["flagged"]].item())
    return {"score": max(scores), "windows": len(scores)}


asked = json.loads(sys.argv[1])
if Path(asked["model"]).is_absolute():
    make_deberta(asked["model"])
tokenizer = transformers.AutoTokenizer.from_pretrained(asked["model"])
model = transformers.AutoModelForSequenceClassification.from_pretrained(asked["model"]).eval()
with torch.no_grad():
    print(json.dumps([read(text) for text in asked["texts"]]))
