"""Architectures at their published widths and input sizes, with random weights."""

from __future__ import annotations

import dataclasses
from typing import Any

from torch import Tensor, nn

from bench.zoo import CausalHiddenStates, HiddenStates, Recipe

_TOKENS = 128


def _timm(name: str, side: int = 224, **settings: Any) -> Recipe:
    def make() -> Any:
        import timm

        return timm.create_model(name, **settings)

    return Recipe(make, (3, side, side))


def _transformers(name: str, *shape: int, part: str = "", **settings: Any) -> Recipe:
    """The model `name`, or one `part` of it. Without a `shape` it reads tokens."""

    def make() -> Any:
        import transformers

        kind = getattr(transformers, name)
        model = kind(kind.config_class(use_cache=False, **settings))
        return HiddenStates(getattr(model, part) if part else model)

    return Recipe(make, shape or (_TOKENS,), takes_tokens=not shape)


def _shufflenet() -> Any:
    import torchvision

    return torchvision.models.shufflenet_v2_x1_0()


class _Tagger(nn.Module):
    """A bidirectional LSTM with a label for each step."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(64, 64, batch_first=True, bidirectional=True)
        self.labels = nn.Linear(128, 10)

    def forward(self, x: Tensor) -> Any:
        return self.labels(self.lstm(x)[0])


class _Denoiser(nn.Module):
    """One level of a diffusion U-Net: group norms, SiLU, and a nearest resize."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(4, 128, 3, padding=1)
        self.down = self._block(128, 256, stride=2)
        self.middle = self._block(256, 256)
        self.up = self._block(256, 128)
        self.head = self._block(128, 4)

    @staticmethod
    def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1)
        return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), conv)

    def forward(self, x: Tensor) -> Any:
        fine = self.stem(x)
        coarse = self.down(fine)
        coarse = coarse + self.middle(coarse)
        return self.head(fine + self.up(nn.functional.interpolate(coarse, scale_factor=2.0)))


_SMALL_TEXT: dict[str, Any] = {
    "vocab_size": 2000,
    "num_hidden_layers": 2,
    "intermediate_size": 1536,
}

WIDE = {
    "deit_tiny": _timm("deit_tiny_patch16_224", depth=2),
    "vit_base": _timm("vit_base_patch16_224", depth=2),
    "swin_tiny": _timm("swin_tiny_patch4_window7_224", depths=(2, 2, 2, 1)),
    "convnext_tiny": _timm("convnext_tiny", depths=(1, 1, 2, 1)),
    "mobilevit_s": _timm("mobilevit_s", side=256),
    "minilm": _transformers("BertModel", hidden_size=384, num_attention_heads=12, **_SMALL_TEXT),
    "smol_llama": _transformers(
        "LlamaModel", hidden_size=576, num_attention_heads=9, num_key_value_heads=3, **_SMALL_TEXT
    ),
    "whisper_encoder": _transformers(
        "WhisperModel", 80, 3000, part="encoder", encoder_layers=2, decoder_layers=1
    ),
    "wav2vec2": _transformers("Wav2Vec2Model", 16000, num_hidden_layers=2),
}

# XNNPACK's quantizer fails on the integer arithmetic with which Llama makes its own mask.
QUANTIZABLE = {
    "smol_llama": dataclasses.replace(
        WIDE["smol_llama"],
        make=lambda: CausalHiddenStates(WIDE["smol_llama"].make().get_submodule("inner"), _TOKENS),
    )
}

OTHERS = {
    "gpt2": _transformers("GPT2Model", vocab_size=2000, n_layer=2),
    "t5": _transformers("T5EncoderModel", vocab_size=2000, num_layers=2),
    "dinov2": _transformers(
        "Dinov2Model",
        *(3, 224, 224),
        image_size=518,
        hidden_size=384,
        num_attention_heads=6,
        num_hidden_layers=2,
    ),
    "segformer": _transformers("SegformerModel", 3, 256, 256, depths=[1, 1, 1, 1]),
    "poolformer": _timm("poolformer_s12"),
    "mixer": _timm("mixer_s32_224"),
    "xcit": _timm("xcit_tiny_12_p16_224", depth=2, cls_attn_layers=1),
    "efficientnet": _timm("efficientnet_b0"),
    "resnet18_full": _timm("resnet18"),
    "shufflenet_x1": Recipe(_shufflenet, (3, 224, 224)),
    "unet": Recipe(_Denoiser, (4, 32, 32)),
    "lstm": Recipe(_Tagger, (12, 64)),
}
