"""Takes a language model from the Hugging Face hub to a .pte file, and generates text with that.

python examples/generate.py "What is the capital of France?" [--quantize]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import executorch.kernels.quantized  # noqa: F401
import torch
import transformers
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.runtime import Runtime
from torch.export import ExportedProgram
from torchao import quantization
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

from tautomer.executorch import to_edge_transform_and_lower

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = 1024


def quantize(model: Any) -> None:
    """Embeddings in 8 bits; linears with weights of 4 bits, and activations of 8 ("8da4w")."""
    embedding = model.get_input_embeddings()
    embedding.padding_idx = None  # It is for training, and ExecuTorch's kernel has none.
    rows = quantization.IntxWeightOnlyConfig(torch.int8, quantization.PerAxis(0))
    groups = quantization.Int8DynamicActivationIntxWeightConfig(
        torch.int4,  # type: ignore[attr-defined]
        quantization.PerGroup(32),
    )
    quantization.quantize_(model, rows, lambda module, _: module is embedding)
    quantization.quantize_(model, groups)


def export(model: Any, cache: int = CACHE) -> ExportedProgram:
    """The program takes any number of tokens with their positions, and returns their logits."""
    model.generation_config.update(use_cache=True, cache_implementation="static")
    wrapper = TorchExportableModuleWithStaticCache(model.eval(), batch_size=1, max_cache_len=cache)
    length = torch.export.Dim("length", max=cache - 1)
    with torch.no_grad():
        return torch.export.export(
            wrapper,
            (),
            {"input_ids": torch.tensor([[1, 2, 3]]), "cache_position": torch.arange(3)},
            dynamic_shapes={"input_ids": {1: length}, "cache_position": {0: length}},
            strict=True,
        )


def to_pte(
    program: ExportedProgram, lower: Callable[..., Any] = to_edge_transform_and_lower
) -> bytes:
    quantized = any("torchao" in str(node.target) for node in program.graph.nodes)
    config = exir.ExecutorchBackendConfig(do_quant_fusion_and_const_prop=quantized)
    return bytes(lower(program, partitioner=[XnnpackPartitioner()]).to_executorch(config).buffer)


def generate(step: Callable[..., Any], prompt: list[int], most: int) -> Iterator[int]:
    """Yields the likeliest next token, again and again. `step` runs the program."""
    tokens, position = prompt, 0
    for _ in range(most):
        logits = step(torch.tensor([tokens]), torch.arange(position, position + len(tokens)))[0]
        tokens, position = [int(logits[0, -1].argmax())], position + len(tokens)
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", default=MODEL, help="a name on the hub, or a folder")
    parser.add_argument("--quantize", action="store_true", help=quantize.__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("model.pte"))
    arguments = parser.parse_args()

    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    if arguments.quantize:
        quantize(model)
    arguments.output.write_bytes(to_pte(export(model)))

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    chat = [{"role": "user", "content": arguments.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    method = Runtime.get().load_program(arguments.output).load_method("forward")
    for token in generate(lambda *inputs: method.execute(inputs), prompt, CACHE - len(prompt)):
        if token == tokenizer.eos_token_id:
            break
        print(tokenizer.decode(token), end="", flush=True)
    print()


if __name__ == "__main__":
    main()
