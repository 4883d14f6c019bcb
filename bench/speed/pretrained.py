"""Pretrained models from the Hugging Face hub, at full depth, with real inputs.

The speech is LibriVox's, from Debian's pocketsphinx-testdata. The photographs come with
scikit-learn and Matplotlib.
"""

from __future__ import annotations

import importlib.resources
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from scipy.io import wavfile
from torch import Tensor, nn

from bench.speed.measure import Subject
from bench.zoo import HiddenStates

_SPEECH = Path("/usr/share/pocketsphinx/test/data/librivox")
_SAMPLE_RATE = 16_000
_PHOTOGRAPHS = (
    ("sklearn", "datasets/images/china.jpg"),
    ("sklearn", "datasets/images/flower.jpg"),
    ("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
)
SENTENCES = (
    "The cat sleeps on the sofa.",
    "Interest rates rose again this spring.",
    "How do I bake bread without yeast?",
    "The train to the coast leaves at noon.",
    "Borrowing money has become more expensive.",
    "A kitten is napping on the couch.",
    "There is a midday departure for the seaside.",
    "I am looking for a soda bread recipe.",
)


def clips() -> list[Tensor]:
    """Returns three spoken sentences of under four to six seconds."""
    paths = sorted(_SPEECH.glob("*.wav"), key=lambda path: path.stat().st_size)[:3]
    if not paths:
        raise FileNotFoundError(f"{_SPEECH} holds no speech; install pocketsphinx-testdata")
    return [torch.tensor(wavfile.read(path)[1]) / 32768 for path in paths]


class Logits(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Any:
        return self.inner(x).logits


class SentenceEncoder(nn.Module):
    """The normalized mean of the tokens' states, as sentence-transformers computes it."""

    NAME = "sentence-transformers/all-MiniLM-L6-v2"

    def __init__(self) -> None:
        super().__init__()
        self.inner = transformers.AutoModel.from_pretrained(self.NAME)

    def forward(self, tokens: Tensor, mask: Tensor) -> Any:
        states, weights = self.inner(tokens, mask).last_hidden_state, mask.unsqueeze(-1).float()
        return nn.functional.normalize((states * weights).sum(1) / weights.sum(1))


def _minilm() -> Subject:
    def nearest(outputs: list[Tensor]) -> list[str]:
        vectors = torch.cat(outputs)
        return [SENTENCES[i] for i in (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)]

    tokenizer = transformers.AutoTokenizer.from_pretrained(SentenceEncoder.NAME)
    texts = (
        tokenizer(s, padding="max_length", max_length=128, return_tensors="pt") for s in SENTENCES
    )
    inputs = [(text.input_ids, text.attention_mask) for text in texts]
    return Subject(SentenceEncoder().eval(), inputs, nearest)


def _vit() -> Subject:
    name = "google/vit-base-patch16-224"
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    images = (
        Image.open(str(importlib.resources.files(owner) / path)) for owner, path in _PHOTOGRAPHS
    )
    return Subject(
        Logits(model).eval(),
        [(processor(image, return_tensors="pt").pixel_values.contiguous(),) for image in images],
        lambda outputs: [model.config.id2label[int(logits.argmax())] for logits in outputs],
    )


def _whisper() -> Subject:
    """The encoder is measured. PyTorch runs the decoder on what it gives."""
    name = "openai/whisper-tiny"
    model: Any = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    processor = transformers.AutoProcessor.from_pretrained(name)

    def transcript(states: Any) -> str:
        encoded = transformers.modeling_outputs.BaseModelOutput(states)
        tokens = model.generate(encoder_outputs=encoded, language="en")
        return str(processor.decode(tokens[0], skip_special_tokens=True)).strip()

    features = (
        processor(c.numpy(), sampling_rate=_SAMPLE_RATE, return_tensors="pt") for c in clips()
    )
    return Subject(
        HiddenStates(model.model.encoder).eval(),
        [(each.input_features.contiguous(),) for each in features],
        lambda outputs: list(map(transcript, outputs)),
    )


def _wav2vec2() -> Subject:
    name = "facebook/wav2vec2-base-960h"
    processor = transformers.AutoProcessor.from_pretrained(name)
    padded = (nn.functional.pad(clip, (0, 6 * _SAMPLE_RATE - len(clip))) for clip in clips())
    return Subject(
        Logits(transformers.AutoModelForCTC.from_pretrained(name)).eval(),
        [(((clip - clip.mean()) / clip.std())[None],) for clip in padded],
        lambda outputs: [processor.decode(logits[0].argmax(-1)) for logits in outputs],
    )


MODELS: dict[str, Callable[[], Subject]] = {
    "all-MiniLM-L6-v2": _minilm,
    "whisper-tiny": _whisper,
    "vit-base-patch16-224": _vit,
    "wav2vec2-base-960h": _wav2vec2,
}
