"""SmolLM2 through ExecuTorch's own `export_llm`, with its custom attention and cache operators."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from executorch.examples.models.llama.export_llama_lib import export_llama
from executorch.extension.llm.export import builder
from executorch.extension.llm.export.config.llm_config import LlmConfig

_NAMES = {
    "model.": "",
    "embed_tokens": "tok_embeddings",
    "lm_head": "output",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
    **{f"self_attn.{part}_proj": f"attention.w{part}" for part in "qkvo"},
    **{
        f"mlp.{part}_proj": f"feed_forward.w{i}" for i, part in enumerate(("gate", "down", "up"), 1)
    },
}


def _renamed(name: str) -> str:
    for old, new in _NAMES.items():
        name = name.replace(old, new)
    return name


def to_pte(model: Any, cache: int, quantized: bool, lower: Callable[..., Any]) -> bytes:
    """The program takes tokens and the first one's position, and returns the last one's logits."""
    sizes = model.config
    parameters = {
        "dim": sizes.hidden_size,
        "hidden_dim": sizes.intermediate_size,
        "n_heads": sizes.num_attention_heads,
        "n_kv_heads": sizes.num_key_value_heads,
        "n_layers": sizes.num_hidden_layers,
        "norm_eps": sizes.rms_norm_eps,
        "rope_theta": sizes.rope_parameters["rope_theta"],
        "vocab_size": sizes.vocab_size,
        "use_hf_rope": True,
    }
    with tempfile.TemporaryDirectory() as folder:
        config = LlmConfig()
        config.base.params, config.base.checkpoint = f"{folder}/params.json", f"{folder}/model.pth"
        Path(config.base.params).write_text(json.dumps(parameters))
        torch.save(
            {_renamed(k): v.clone() for k, v in model.state_dict().items()}, config.base.checkpoint
        )
        config.model.use_kv_cache = config.model.use_sdpa_with_kv_cache = True
        config.backend.xnnpack.enabled = config.backend.xnnpack.extended_ops = True
        config.export.max_seq_length = config.export.max_context_length = cache
        config.export.output_dir, config.export.output_name = folder, f"{folder}/model.pte"
        if quantized:
            config.quantization.qmode, config.quantization.group_size = "8da4w", 32
            config.quantization.embedding_quantize = "8,0"
        with mock.patch.object(builder, "to_edge_transform_and_lower", lower):
            return Path(export_llama(config)).read_bytes()
