"""Times pretrained language and speech models on XNNPACK, on one thread, with dynamic lengths."""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import logging
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from executorch import exir
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.extension.pybindings import portable_lib
from torchao.quantization.pt2e import quantize_pt2e

import tautomer.executorch
from bench import tracing
from bench.language import export_llm, whisper
from bench.speed import pretrained
from bench.table import print_row
from examples import generate
from tautomer.executorch import _runtime as runtime

_QUESTION = [{"role": "user", "content": "Why is the sky blue?"}]
_NEW_TOKENS = 32
_PREFILL = torch.arange(1000, 1064)[None]
_REPORTS: list[tautomer.Report] = []
_LOWERINGS: tuple[Callable[..., Any], ...] = (
    exir.to_edge_transform_and_lower,
    functools.partial(tautomer.executorch.to_edge_transform_and_lower, reports=_REPORTS),
)


@dataclass(frozen=True)
class Row:
    task: str
    stock: runtime.Timing
    ours: runtime.Timing
    same: bool
    """The same tokens, or the same vectors to a thousandth."""
    target: float


def _minilm(quantized: bool, _: int) -> Iterator[Row]:
    def text(length: int) -> tuple[torch.Tensor, ...]:
        return torch.arange(1000, 1000 + length)[None], (
            torch.arange(length) <= 0.75 * length
        ).long()[None]

    length = torch.export.Dim("length", max=512)
    shapes = {1: length}, {1: length}
    program = torch.export.export(
        pretrained.SentenceEncoder().eval(), text(16), dynamic_shapes=shapes
    )
    if quantized:
        scheme = xnnpack_quantizer.get_symmetric_quantization_config(
            is_per_channel=True, is_dynamic=True
        )
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(scheme)
        quantizer.transform_for_annotation = lambda module: module  # It makes floats of indices.
        observed = quantize_pt2e.prepare_pt2e(program.module(), quantizer)
        observed(*text(16))
        module = quantize_pt2e.convert_pt2e(observed)
        program = torch.export.export(module, text(16), dynamic_shapes=shapes)
    ptes = [generate.to_pte(program, lower) for lower in _LOWERINGS]
    pairs = ([runtime.Executable(pte)(*text(n))[0] for pte in ptes] for n in (1, 2, 128, 512))
    same = all(torch.allclose(a, b, atol=1e-3, rtol=0) for a, b in pairs)
    stock, ours = runtime.time_interleaved(ptes, text(128), copies=2)
    name = f"MiniLM, 128 tokens, {'dynamic int8' if quantized else 'float'}"
    yield Row(name, stock, ours, same, 2.5 if quantized else 1.5)


def _smollm2(quantized: bool, custom: bool, layers: int) -> Iterator[Row]:
    """`custom` is the graph of `export_llm`, whose prefill gives only the last token's logits."""
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(generate.MODEL, dtype=torch.float32, num_hidden_layers=layers)
    _REPORTS.clear()
    if custom:
        ptes = [export_llm.to_pte(model, generate.CACHE, quantized, lower) for lower in _LOWERINGS]
    else:
        if quantized:
            generate.quantize(model)
        program = generate.export(model)
        ptes = [generate.to_pte(program, lower) for lower in _LOWERINGS]
    print(f"Tautomer's own time: {sum(each.seconds for each in _REPORTS):.1f} s", file=sys.stderr)
    tokenizer = transformers.AutoTokenizer.from_pretrained(generate.MODEL)
    prompt = tokenizer.apply_chat_template(_QUESTION, add_generation_prompt=True)["input_ids"]
    positions = 1 if custom else None

    def answer(pte: bytes) -> list[int]:
        executable = runtime.Executable(pte)

        def step(tokens: torch.Tensor, places: torch.Tensor) -> list[torch.Tensor]:
            logits = executable(tokens, places[:positions])[0]
            return [logits.view(1, -1, logits.shape[-1])]

        return list(generate.generate(step, prompt, _NEW_TOKENS))

    name = f"SmolLM2, {'8da4w' if quantized else 'float'}{', `export_llm`' if custom else ''}"
    same = answer(ptes[0]) == answer(ptes[1])
    # Attention over a static cache costs the same anywhere, and `export_llm`'s more as it fills.
    step = torch.tensor([[1000]]), torch.tensor([generate.CACHE // 2])
    stock, ours = runtime.time_interleaved(ptes, step, copies=1, rounds=8)
    yield Row(f"{name}, one token", stock, ours, same, 1 if custom else 2.3 if quantized else 1.6)
    stock, ours = runtime.time_interleaved(ptes, (_PREFILL, torch.arange(64)[:positions]), copies=1)
    yield Row(f"{name}, 64 tokens", stock, ours, same, 1 if custom else 1.25)


def _whisper(*_: object) -> Iterator[Row]:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        "openai/whisper-tiny"
    ).eval()
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
    clip = processor(pretrained.clips()[0].numpy(), sampling_rate=16_000, return_tensors="pt")
    features = clip.input_features.contiguous()
    start = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
    prompt, end = processor.tokenizer.convert_tokens_to_ids(start), processor.tokenizer.eos_token_id
    transcripts = set()

    def seconds(module: Any) -> float:
        begin = time.thread_time()
        encoded = module.run_method("encode", (features,))
        tokens = generate.generate(
            lambda *inputs: module.run_method("decode", (*inputs, *encoded)), prompt, 100
        )
        transcripts.add(processor.decode(list(itertools.takewhile(end.__ne__, tokens))))
        return time.thread_time() - begin

    ptes = [whisper.to_pte(model, features, lower) for lower in _LOWERINGS]
    runtime.use_threads(1)
    timers = [
        functools.partial(seconds, portable_lib._load_for_executorch_from_buffer(p)) for p in ptes
    ]
    stock, ours = runtime.time_interleaved([], (), copies=1, peers=timers)
    print(f"Whisper hears: {transcripts}", file=sys.stderr)
    yield Row("whisper-tiny, one clip", stock, ours, len(transcripts) == 1, 2)


_TASKS: dict[str, Callable[[int], Iterator[Row]]] = {
    "minilm": functools.partial(_minilm, False),
    "minilm-int8": functools.partial(_minilm, True),
    "smollm2": functools.partial(_smollm2, False, False),
    "smollm2-8da4w": functools.partial(_smollm2, True, False),
    "export-llm": functools.partial(_smollm2, False, True),
    "export-llm-8da4w": functools.partial(_smollm2, True, True),
    "whisper": _whisper,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.language", description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=_TASKS, default=list(_TASKS))
    parser.add_argument("--layers", type=int, default=30, help="of SmolLM2")
    parser.add_argument("--json", type=Path, help="write the measurements to this file")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", FutureWarning)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    tracing.skip_repeated_work()
    tracing.skip_idle_retracing()

    rows = []
    print_row("Task", "Stock, ms", "Tautomer, ms", "Speed-up", "Same answers")
    print_row("---", *["--:"] * 3, "---")
    for row in (row for task in arguments.tasks for row in _TASKS[task](arguments.layers)):
        times = (f"{each.median * 1e3:.4g}" for each in (row.stock, row.ours))
        print_row(
            row.task, *times, f"{(row.stock / row.ours).median:.2f}", "yes" if row.same else "no"
        )
        rows.append(row)
        if arguments.json:
            arguments.json.write_text(json.dumps(list(map(asdict, rows)), indent=1))
    missed = [r.task for r in rows if not r.same or (r.stock / r.ours).quartiles[1] < r.target]
    print(f"\nMissed: {'; '.join(missed) or 'nothing'}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
