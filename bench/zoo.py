"""The models that the benchmarks run on: well-known architectures, with random weights.

Those of `NAMES` are shallow and narrow. Those of `FULL_SIZE_NAMES` are as published.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

_CLASSES = 10
_VOCABULARY = 500
_TOKENS = 32
_WIDTH = 64
_HEADS = 4


@dataclass(frozen=True)
class Recipe:
    make: Callable[[], nn.Module]
    input_shape: tuple[int, ...]
    takes_tokens: bool = False

    def draw(self, seed: int, batch: int = 1) -> Tensor:
        generator = torch.Generator().manual_seed(seed)
        shape = (batch, *self.input_shape)
        if self.takes_tokens:
            return torch.randint(_VOCABULARY, shape, generator=generator)
        return torch.randn(shape, generator=generator)

    def build(self) -> nn.Module:
        """Returns the model in evaluation mode, with the same weights every time.

        Freshly initialized biases and norms are zeros and ones, under which a wrong rewrite could
        go unnoticed. So they get some noise, and batch norms the statistics of one batch.
        """
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = self.make().eval()
            for vector in (p for p in model.parameters() if p.ndim == 1 or not p.any()):
                vector.add_(torch.empty_like(vector).normal_(std=0.05))
            kinds = (nn.BatchNorm1d, nn.BatchNorm2d)
            if norms := [module for module in model.modules() if isinstance(module, kinds)]:
                for norm in norms:
                    norm.train().momentum = 1.0
                model(self.draw(seed=1000, batch=8))
        return model.eval()


_RECIPES: dict[str, Recipe] = {}


def _model(*input_shape: int, tokens: bool = False) -> Callable[[Callable[[], Any]], None]:
    def register(make: Callable[[], Any]) -> None:
        _RECIPES[make.__name__.lstrip("_")] = Recipe(make, input_shape, tokens)

    return register


class HiddenStates(nn.Module):
    """Gives a Hugging Face model a plain tensor as its result."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Any:
        return self.inner(x).last_hidden_state


class CausalHiddenStates(HiddenStates):
    """Passes a ready-made causal mask, because quantizers cannot observe an infinite one."""

    def __init__(self, inner: nn.Module, tokens: int = _TOKENS) -> None:
        super().__init__(inner)
        steps = torch.arange(tokens)
        future = steps[None, :] > steps[:, None]
        self.mask = nn.Buffer(torch.where(future, -30.0, 0.0).view(1, 1, tokens, tokens))
        self.steps = nn.Buffer(steps.view(1, tokens))

    def forward(self, x: Tensor) -> Any:
        return self.inner(x, attention_mask=self.mask, position_ids=self.steps).last_hidden_state


class _ConformerLayer(nn.Module):
    """Gulati et al. 2020: attention and a convolution between two half-step feed-forward nets."""

    def __init__(self) -> None:
        super().__init__()
        self.before = self._feed_forward()
        self.attention_norm = nn.LayerNorm(_WIDTH)
        self.attention = nn.MultiheadAttention(_WIDTH, _HEADS, batch_first=True)
        self.convolution_norm = nn.LayerNorm(_WIDTH)
        self.gate = nn.Conv1d(_WIDTH, 2 * _WIDTH, 1)
        self.depthwise = nn.Conv1d(_WIDTH, _WIDTH, 15, padding=7, groups=_WIDTH)
        self.depthwise_norm = nn.BatchNorm1d(_WIDTH)
        self.pointwise = nn.Conv1d(_WIDTH, _WIDTH, 1)
        self.after = self._feed_forward()
        self.final_norm = nn.LayerNorm(_WIDTH)

    @staticmethod
    def _feed_forward() -> nn.Module:
        widen, narrow = nn.Linear(_WIDTH, 4 * _WIDTH), nn.Linear(4 * _WIDTH, _WIDTH)
        return nn.Sequential(nn.LayerNorm(_WIDTH), widen, nn.SiLU(), narrow)

    def _attend(self, x: Tensor) -> Any:
        return self.attention(x, x, x, need_weights=False)[0]

    def _convolve(self, x: Tensor) -> Any:
        channels = nn.functional.glu(self.gate(x.transpose(1, 2)), dim=1)
        channels = nn.functional.silu(self.depthwise_norm(self.depthwise(channels)))
        return self.pointwise(channels).transpose(1, 2)

    def forward(self, x: Tensor) -> Any:
        x = x + self.before(x) * 0.5
        x = x + self._attend(self.attention_norm(x))
        x = x + self._convolve(self.convolution_norm(x))
        x = x + self.after(x) * 0.5
        return self.final_norm(x)


# The libraries are imported late: each takes seconds, and most runs need one model.


@_model(3, 64, 64)
def _mobilenet_v2() -> Any:
    from torchvision.models import mobilenet_v2

    stages = [[1, 16, 1, 1], [6, 24, 2, 2], [6, 32, 2, 2]]  # Expansion, channels, blocks, stride.
    return mobilenet_v2(num_classes=_CLASSES, inverted_residual_setting=stages)


@_model(3, 64, 64)
def _mobilenet_v3() -> Any:
    from torchvision.models import mobilenetv3

    blocks, head_width = mobilenetv3._mobilenet_v3_conf("mobilenet_v3_small")
    return mobilenetv3.MobileNetV3(blocks[:5], head_width, _CLASSES)


@_model(3, 64, 64)
def _resnet18() -> Any:
    from torchvision.models import resnet18

    return resnet18(num_classes=_CLASSES)


@_model(3, 64, 64)
def _shufflenet() -> Any:
    from torchvision.models import ShuffleNetV2

    return ShuffleNetV2(
        stages_repeats=[2, 3, 2], stages_out_channels=[24, 48, 96, 192, 1024], num_classes=_CLASSES
    )


@_model(3, 64, 64)
def _convnext() -> Any:
    from torchvision.models import convnext

    stages = [convnext.CNBlockConfig(*widths, num_layers=2) for widths in [(48, 96), (96, None)]]
    return convnext.ConvNeXt(stages, layer_scale=0.5, num_classes=_CLASSES)


@_model(3, 64, 64)
def _swin() -> Any:
    from torchvision.models import SwinTransformer

    return SwinTransformer(
        patch_size=[4, 4],
        embed_dim=48,
        depths=[2, 1],
        num_heads=[3, 6],
        window_size=[4, 4],
        stochastic_depth_prob=0.0,
        num_classes=_CLASSES,
    )


@_model(3, 64, 64)
def _vit() -> Any:
    from torchvision.models import VisionTransformer

    vit = VisionTransformer(
        image_size=64,
        patch_size=8,
        num_layers=2,
        num_heads=_HEADS,
        hidden_dim=96,
        mlp_dim=192,
        num_classes=_CLASSES,
    )
    vit.heads.head.weight.normal_(std=0.1)  # It starts at zero, which would hide the input.
    return vit


@_model(3, 64, 64)
def _mobilevit() -> Any:
    import timm

    full: Any = timm.create_model("mobilevit_xxs")
    first, second, third = full.stages[:3]
    head = timm.layers.ClassifierHead(48, _CLASSES)
    return nn.Sequential(full.stem, first, second[0], third, head)


def _transformer_sizes(feed_forward: int) -> dict[str, Any]:
    return {
        "vocab_size": _VOCABULARY,
        "hidden_size": _WIDTH,
        "intermediate_size": feed_forward,
        "num_hidden_layers": 2,
        "num_attention_heads": _HEADS,
        "max_position_embeddings": 64,
        "attn_implementation": "eager",
    }


@_model(_TOKENS, tokens=True)
def _bert() -> Any:
    import transformers

    config = transformers.BertConfig(**_transformer_sizes(256))
    return HiddenStates(transformers.BertModel(config, add_pooling_layer=False))


@_model(_TOKENS, tokens=True)
def _llama() -> Any:
    import transformers

    sizes = _transformer_sizes(176)
    config = transformers.LlamaConfig(num_key_value_heads=2, use_cache=False, **sizes)
    return CausalHiddenStates(transformers.LlamaModel(config))


@_model(80, 100)
def _whisper() -> Any:
    from transformers.models.whisper import modeling_whisper

    config = modeling_whisper.WhisperConfig(
        d_model=_WIDTH,
        encoder_layers=2,
        encoder_attention_heads=_HEADS,
        encoder_ffn_dim=256,
        max_source_positions=50,
        attn_implementation="sdpa",
    )
    return HiddenStates(modeling_whisper.WhisperEncoder(config))


@_model(50, _WIDTH)
def _conformer() -> Any:
    return nn.Sequential(*(_ConformerLayer() for _ in range(2)))


@_model(3, 32, 32)
def _fsrcnn() -> Any:
    def conv(inputs: int, outputs: int, kernel: int) -> nn.Module:
        return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2)

    extract = [conv(3, 56, 5), nn.PReLU(56)]
    shrink = [conv(56, 12, 1), nn.PReLU(12)]
    mapping = [conv(12, 12, 3), nn.PReLU(1)]
    double = [conv(12, 48, 1), nn.PixelShuffle(2), nn.PReLU(12)]
    double_again = [conv(12, 12, 3), nn.PixelShuffle(2)]
    return nn.Sequential(*extract, *shrink, *mapping, *double, *double_again)


NAMES = tuple(_RECIPES)


@_model(3, 224, 224)
def _mobilenet_v3_large() -> Any:
    from torchvision.models import mobilenet_v3_large

    return mobilenet_v3_large()


@_model(3, 224, 224)
def _shufflenet_v2_x1() -> Any:
    from torchvision.models import shufflenet_v2_x1_0

    return shufflenet_v2_x1_0()


@_model(3, 224, 224)
def _convnext_tiny() -> Any:
    from torchvision.models import convnext_tiny

    return convnext_tiny(layer_scale=0.5)  # The default of 1e-6 would hide every block.


@_model(3, 224, 224)
def _swin_tiny() -> Any:
    from torchvision.models import swin_t

    return swin_t()


@_model(3, 224, 224)
def _vit_b_16() -> Any:
    from torchvision.models import vit_b_16

    vit = vit_b_16()
    vit.heads.head.weight.normal_(std=0.1)
    return vit


@_model(3, 256, 256)
def _mobilevit_s() -> Any:
    import timm

    return timm.create_model("mobilevit_s")


@_model(80, 3000)
def _whisper_tiny() -> Any:
    from transformers.models.whisper import modeling_whisper

    config = modeling_whisper.WhisperConfig(attn_implementation="sdpa")
    return HiddenStates(modeling_whisper.WhisperEncoder(config))


@_model(128, tokens=True)
def _bert_base() -> Any:
    import transformers

    config = transformers.BertConfig(attn_implementation="eager")
    return HiddenStates(transformers.BertModel(config, add_pooling_layer=False))


@_model(128, tokens=True)
def _llama_135m() -> Any:
    import transformers

    config = transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        use_cache=False,
        attn_implementation="eager",
    )
    return CausalHiddenStates(transformers.LlamaModel(config), tokens=128)


FULL_SIZE_NAMES = tuple(_RECIPES)[len(NAMES) :]


def recipe(name: str) -> Recipe:
    return _RECIPES[name]


def inputs(name: str, seed: int = 0) -> tuple[Tensor, ...]:
    """Returns arguments for the model `name`; each seed gives different ones."""
    return (_RECIPES[name].draw(seed),)


def build(name: str) -> nn.Module:
    return _RECIPES[name].build()
