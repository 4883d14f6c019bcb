"""Unusual operands, arguments, constants and structure."""

import pytest
import torch
import torch.nn.functional as F
from pt2_support import Function, calls, check, check_program, dq, permutes, q, randn

from bench.pt2 import forms

BOTH_FORMS = pytest.mark.parametrize("form", ["aten", "core"])


def turned(function):
    """Applies `function` between a permute and its inverse."""
    return lambda x, *more, **buffers: function(x.permute(1, 2, 0), *more, **buffers).movedim(-1, 0)


def test_broadcasting_that_raises_the_rank():
    check(turned(lambda x, y, z: x * y + z), randn(3, 3, 3), randn(3, 1, 1, 3), randn(3))


def test_a_scalar_tensor_does_not_promote_and_a_vector_does():
    def f(x, s):
        x = x.permute(1, 2, 0)
        return (x * s).permute(2, 0, 1), (x * s.view(1)).permute(2, 0, 1), x * s.view(1).view(())

    inputs = randn(3, 3, 3), torch.tensor(0.1, dtype=torch.float64)
    outputs = check(f, *inputs)["portable"].module()(*inputs)
    assert [output.dtype for output in outputs] == [torch.float32, torch.float64, torch.float32]


@BOTH_FORMS
def test_tensors_without_elements(form):
    def f(x, empty):
        x = x.permute(1, 2, 0)
        joined = torch.cat([x[:, 2:2], x, empty, torch.empty(0)], dim=1)
        return joined.permute(2, 0, 1), x[:0].sum(0), x[5:].reshape(0, 9), empty.permute(2, 0, 1)

    check(f, randn(3, 3, 3), randn(3, 0, 3), form=form)


def test_negative_and_open_bounds():
    def f(x):
        x = x.permute(1, 2, 0)
        pieces = x[-2:], x[:, :-1], x[..., -100:100], x[1::2], x[-3:-1][-1:], x.narrow(-1, -2, 2)
        return [piece.permute(2, 0, 1).sin() for piece in pieces], x[-1], F.pad(x, (-1, 2))

    check(f, randn(4, 4, 4))


def test_a_split_of_integers():
    check(lambda x: (q(x, 0.5).amax(1).chunk(2)[0], turned(torch.sin)(x)), randn(4, 4, 4))


def test_an_empty_list_of_axes():
    def f(x):
        x = x.permute(1, 2, 0)
        return x.sum([]), x.amax([], keepdim=True), x.mean([]), torch.ops.aten.any.dims(x > 0, [])

    check(f, randn(3, 3, 3))


def test_scales_that_are_zero_or_negative():
    def f(x):
        codes = q(x, -0.05, 3)
        return (
            q(F.max_pool2d(dq(codes, -0.05, 3), 2), -0.05, 3),
            q(x.relu(), -0.05),
            dq(codes, -0.05).amax(1),
            dq(codes, -0.05).relu(),
            q(dq(codes, 0.0).permute(0, 2, 3, 1), 0.1),
        )

    check(f, randn(1, 2, 4, 4))


def test_bool_and_packed_constants():
    def f(x, mask, packed):
        nibbles = torch.stack([packed & 15, packed >> 4], -1).view(4, 4).t()
        return x.masked_fill(mask.t(), 2.0) + dq(nibbles, 0.5, 8)

    buffers = {"mask": randn(4, 4) > 0, "packed": torch.arange(8, dtype=torch.uint8) * 29}
    check(Function(turned(f), **buffers), randn(4, 4, 4))


def test_element_types_that_the_graph_lacks():
    def f(x, small):
        spectrum = torch.fft.rfft(x).permute(1, 0, 2)
        return torch.view_as_real(spectrum).sum(-1) + small.t().float()

    check(Function(turned(f), small=randn(3, 4).to(torch.float8_e4m3fn)), randn(4, 4, 4))


def test_constants_that_are_shared_tied_or_strided():
    def f(x, whole, tied, piece, transposed, repeated, unused):
        return (x + whole + piece) * tied.t() - transposed * repeated

    storage = randn(8, 4)
    buffers = {
        "whole": storage[:4],
        "tied": storage[:4],
        "piece": storage[1::2],
        "transposed": storage[4:].t(),
        "repeated": storage[2].expand(4, 4),
    }
    model = Function(turned(f), **buffers, unused=storage)
    assert not permutes(check(model, randn(4, 4, 4))["portable"])


@BOTH_FORMS
def test_branches_that_read_outer_values(form):
    def f(x, w):
        y = x.permute(1, 2, 0).contiguous().sin().permute(2, 0, 1).contiguous()
        z = x.permute(2, 0, 1)
        return torch.cond(x.sum() > 0, lambda: y.view(-1) * 2, lambda: (z + w).flatten().clone())

    x = randn(3, 3, 3).abs()
    check(Function(f, w=randn(3)), x, form=form, other_inputs=[(-x,)])


def test_a_loop_that_reads_outer_values():
    def f(x):
        step = turned(torch.sin)(x)
        start = torch.tensor(0), x.clone()
        return torch.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y + step), start)[1]

    assert not permutes(check(f, randn(3, 3, 3))["portable"])


def test_regions_without_gradients_or_with_autocast():
    def f(x):
        with torch.no_grad():
            y = x.sin()
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return (y @ x).float()

    check(turned(f), randn(3, 3, 3))


@BOTH_FORMS
def test_arguments_that_the_operator_table_lacks(form):
    def f(x):
        m = x[0]
        return (
            torch.addmm(m, m.t(), m, beta=0.5, alpha=2).t()
            + x.sum(0, dtype=torch.float64).t()
            + F.pad(x, (1, 1), mode="circular")[1, :, :3]
            + x.max(1).indices
            + x.round(decimals=1).sort(dim=0, stable=True).values[0]
        )

    check(turned(f), randn(3, 3, 3), form=form)


@BOTH_FORMS
def test_sizes_that_depend_on_data(form):
    def f(x):
        x = turned(torch.sin)(x)
        chosen, again = x[x[:, 0, 0] > 0], x[x[:, 0, 0] > 0]
        count = (x > 0).sum().item()
        return chosen.permute(2, 0, 1).cos().sum(1), x.new_ones(count).sum(), again.shape[0]

    check(f, randn(4, 3, 3), form=form)


@torch.library.custom_op("tautomer_test::swish", mutates_args=[])
def swish(x: torch.Tensor, slope: float) -> torch.Tensor:
    return x * torch.sigmoid(slope * x)


@swish.register_fake
def _(x, slope):
    return torch.empty_like(x)


@BOTH_FORMS
def test_layouts_pass_through_a_custom_operator_once_it_is_declared(form, tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_text(
        'version = 1\n[[kernel]]\nops = ["*"]\n[signatures]\n"tautomer_test.swish" = "()->()"\n'
    )
    program = forms.export(Function(turned(lambda x: swish(x, 1.5))), [randn(2, 3, 4)], form)
    results = check_program(program, backends=["portable", str(profile)])
    assert len(calls(results["portable"])) == 3
    assert len(calls(results[str(profile)])) == 1


class Structured(torch.nn.Module):
    def forward(self, pair, count, *, scale, nothing=None):
        y = turned(torch.sin)(pair["a"]) * scale
        return {"y": y, "rest": (pair["b"], None, count, 1.5, y)}


def test_structured_arguments_and_results():
    args = ({"a": randn(2, 3, 4), "b": randn(2)}, 3)
    program = torch.export.export(Structured(), args, {"scale": randn(1), "nothing": None})
    optimized = check_program(program)["portable"]
    assert not permutes(optimized)
    assert optimized.module()(*args, scale=randn(1), nothing=None)["rest"][1:4] == (None, 3, 1.5)


def test_an_output_that_is_constant():
    def f(x, w):
        return x.sin(), w.t().contiguous(), torch.zeros(2, 3).t()

    program = check(Function(f, w=randn(2, 3)), randn(3))["portable"]
    module = program.module()
    for output in module(randn(3))[1:]:
        output.add_(1)
    torch.testing.assert_close(module(randn(3)), f(randn(3), randn(2, 3)))
