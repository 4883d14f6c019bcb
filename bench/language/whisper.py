"""Whisper as two methods: an encoder, and a decoder with a cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.passes import MemoryPlanningPass
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

_TOKENS = 128


class _Cache(nn.Module):
    def __init__(self, heads: int, length: int, width: int) -> None:
        super().__init__()
        self.keys = nn.Buffer(torch.zeros(1, heads, length, width))
        self.values = nn.Buffer(torch.zeros(1, heads, length, width))


def _heads(attention: Any, x: Tensor) -> Tensor:
    return x.view(1, -1, attention.num_heads, attention.head_dim).transpose(1, 2)


def _attend(attention: Any, x: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Any:
    mixed = scaled_dot_product_attention(_heads(attention, attention.q_proj(x)), keys, values, mask)
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


class _Encode(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, features: Tensor) -> list[Tensor]:
        states = self.model.model.encoder(features).last_hidden_state
        attentions = (layer.encoder_attn for layer in self.model.model.decoder.layers)
        return [
            _heads(a, part(states)).contiguous()
            for a in attentions
            for part in (a.k_proj, a.v_proj)
        ]


class _Decode(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        heads, width = model.config.decoder_attention_heads, model.config.d_model
        self.caches = nn.ModuleList(
            _Cache(heads, _TOKENS, width // heads) for _ in model.model.decoder.layers
        )

    def forward(self, tokens: Tensor, positions: Tensor, clip: list[Tensor]) -> Any:
        decoder = self.model.model.decoder
        x = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[positions]
        mask = torch.arange(_TOKENS) <= positions[:, None]
        cache: Any
        for i, (layer, cache) in enumerate(zip(decoder.layers, self.caches, strict=True)):
            normal, attention = layer.self_attn_layer_norm(x), layer.self_attn
            cache.keys.index_copy_(2, positions, _heads(attention, attention.k_proj(normal)))
            cache.values.index_copy_(2, positions, _heads(attention, attention.v_proj(normal)))
            x = x + _attend(attention, normal, cache.keys, cache.values, mask)
            normal = layer.encoder_attn_layer_norm(x)
            x = x + _attend(layer.encoder_attn, normal, clip[2 * i], clip[2 * i + 1], None)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.model.proj_out(decoder.layer_norm(x))[:, -1:]


def to_pte(model: Any, features: Tensor, lower: Callable[..., Any]) -> bytes:
    """`encode` takes a clip's features. `decode` takes tokens, their positions and its outputs."""
    length, encode = torch.export.Dim("length", max=_TOKENS - 1), _Encode(model)
    with torch.no_grad():
        clip = encode(features)
        methods = {
            "encode": torch.export.export(encode, (features,)),
            "decode": torch.export.export(
                _Decode(model),
                (torch.tensor([[1, 2, 3]]), torch.arange(3), clip),
                dynamic_shapes=({1: length}, {0: length}, [None] * len(clip)),
            ),
        }
    config = exir.ExecutorchBackendConfig(
        memory_planning_pass=MemoryPlanningPass(alloc_graph_input=False)
    )
    return bytes(lower(methods, partitioner=[XnnpackPartitioner()]).to_executorch(config).buffer)
