"""Many architectures of torchvision, timm and transformers, cut down to a few narrow layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

_VOCABULARY = 100


@dataclass(frozen=True)
class Architecture:
    make: Callable[[], nn.Module]
    # Without the batch.
    shape: tuple[int, ...]
    # The input is a sequence of tokens, of any length.
    takes_tokens: bool = False

    def draw(self, batch: int) -> Tensor:
        if self.takes_tokens:
            return torch.randint(3, _VOCABULARY, (batch, *self.shape))
        return torch.randn(batch, *self.shape)

    def build(self) -> nn.Module:
        """Returns the model with noise on its weights, lest zeros and ones hide a mistake."""
        torch.manual_seed(0)
        model = self.make().eval()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.add_(0.05 * torch.randn_like(parameter))
        return model


class _FirstResult(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Any:
        return tree_leaves(self.inner(x))[0]


def _torchvision(make: Callable[[Any], nn.Module], *shape: int) -> Architecture:
    def build() -> nn.Module:
        import torchvision

        return make(torchvision.models)

    return Architecture(build, shape)


def _timm_class(make: Callable[[Any], nn.Module], size: int = 32) -> Architecture:
    def build() -> nn.Module:
        import timm

        return make(timm.models)

    return Architecture(build, (3, size, size))


def _timm(name: str, size: int = 32, **options: Any) -> Architecture:
    return _timm_class(lambda m: m.create_model(name, num_classes=10, **options), size)


def _transformers(kind: str, shape: tuple[int, ...], **options: Any) -> Architecture:
    def build() -> nn.Module:
        import transformers

        config = transformers.AutoConfig.for_model(kind, **options)
        auto = transformers.AutoModelForTextEncoding if kind == "t5" else transformers.AutoModel
        return _FirstResult(auto.from_config(config))

    return Architecture(build, shape, "vocab_size" in options)


_LAYER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
}


def _text(kind: str, attention: str = "eager", **options: Any) -> Architecture:
    common = {"vocab_size": _VOCABULARY, "pad_token_id": 0, "use_cache": False}
    return _transformers(kind, (12,), attn_implementation=attention, **_LAYER | common | options)


_ONE_EACH = (1, 1, 1, 1)
_WIDTHS = (16, 32, 48, 64)
_AUDIO = {"conv_dim": (16, 16), "conv_stride": (5, 2), "conv_kernel": (10, 3)}

ARCHITECTURES = {
    "squeezenet": _torchvision(lambda m: m.squeezenet1_1(num_classes=10), 3, 48, 48),
    "densenet": _torchvision(lambda m: m.DenseNet(8, (2, 2), 16, num_classes=10), 3, 32, 32),
    "inception": _torchvision(lambda m: m.inception.InceptionA(8, 8), 8, 9, 9),
    "aspp": _torchvision(lambda m: m.segmentation.deeplabv3.ASPP(8, [2, 4], 8), 8, 12, 12),
    "maxvit": _torchvision(lambda m: m.MaxVit((32, 32), 16, 2, [16, 32], [1, 1], 8, 0), 3, 32, 32),
    "swin_v2": _torchvision(
        lambda m: m.SwinTransformer(
            [4, 4], 16, [2, 1], [2, 4], [4, 4], block=m.swin_transformer.SwinTransformerBlockV2
        ),
        *(3, 36, 36),
    ),
    "swin_3d": _torchvision(
        lambda m: m.video.SwinTransformer3d([2, 4, 4], 16, [2], [2], [2, 2, 2]), 3, 8, 16, 16
    ),
    "mlp_mixer": _timm("mixer_s16_224", img_size=32),
    "poolformer": _timm_class(lambda m: m.MetaFormer(depths=(1, 1), dims=(16, 32))),
    "convnext_v2": _timm("convnextv2_atto", depths=_ONE_EACH, dims=_WIDTHS),
    "cait": _timm("cait_xxs24_224", img_size=32, depth=1, embed_dim=32, init_values=1.0),
    "xcit": _timm("xcit_nano_12_p8_224", img_size=32, depth=1, embed_dim=32),
    "pvt_v2": _timm("pvt_v2_b0", 64, depths=_ONE_EACH, embed_dims=(8, 16, 40, 64)),
    "edgenext": _timm("edgenext_xx_small", 64, depths=(1, 2, 1, 1), dims=_WIDTHS),
    "eva": _timm("eva02_tiny_patch14_224", 42, img_size=42, depth=1, embed_dim=48),
    "beit": _timm("beit_base_patch16_224", img_size=32, depth=1, embed_dim=48),
    "davit": _timm("davit_tiny", depths=(1,), embed_dims=(24,), num_heads=(3,)),
    "focalnet": _timm_class(lambda m: m.FocalNet(depths=(1, 1, 1, 1), embed_dim=8)),
    "pit": _timm("pit_ti_224", 48, img_size=48, depth=[1, 1, 1], base_dims=[4, 4, 4]),
    "tnt": _timm("tnt_s_legacy_patch16_224", img_size=32, depth=1, embed_dim=48),
    "nest": _timm_class(lambda m: m.Nest(32, depths=(1, 1, 1), embed_dims=(8, 16, 32))),
    "hiera": _timm("hiera_tiny_224", 64, img_size=(64, 64), stages=_ONE_EACH, embed_dim=8),
    "sequencer": _timm("sequencer2d_s", 28, layers=_ONE_EACH, embed_dims=(8, 8, 8, 8)),
    "efficientnet": _timm("test_efficientnet_gn"),
    "nfnet": _timm("test_nfnet"),
    "byobnet": _timm("test_byobnet"),
    "gpt2": _text("gpt2"),
    "gpt_neox": _text("gpt_neox", "sdpa"),
    "gptj": _text("gptj", rotary_dim=4),
    "bloom": _text("bloom"),
    "t5": _text("t5", d_kv=8, d_ff=48),
    "deberta": _text("deberta-v2", relative_attention=True, pos_att_type=["p2c", "c2p"]),
    "convbert": _text("convbert", embedding_size=32),
    "squeezebert": _text("squeezebert", embedding_size=32),
    "qwen3": _text("qwen3", "sdpa", num_key_value_heads=2, head_dim=8),
    "gemma2": _text("gemma2", num_key_value_heads=2, head_dim=8),
    "phi3": _text("phi3"),
    "wav2vec2": _transformers("wav2vec2", (400,), num_conv_pos_embeddings=8, **_AUDIO, **_LAYER),
    "segformer": _transformers(
        "segformer", (3, 64, 64), depths=_ONE_EACH, hidden_sizes=(8, 16, 40, 64)
    ),
    "dinov2": _transformers("dinov2", (3, 42, 42), image_size=28, **_LAYER),
    "swin2sr": _transformers(
        "swin2sr", (3, 8, 8), image_size=8, embed_dim=12, depths=[2], num_heads=[2], window_size=4
    ),
}
