"""What ExecuTorch's XNNPACK passes get wrong, lowered by every way in and run.

backends/xnnpack/README.md has the assumption behind each case.
"""

import pytest
import torch
from torch import nn, randn
from torch.export import export
from torch.nn import functional as F
from ways_in import WAYS, Net, faults, trained

import tautomer
from bench.lowering.xnnpack import quantize

OPS = torch.ops.quantized_decomposed
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def detour(x):
    return x.transpose(0, 1).transpose(0, 1)


def fake(x, scale=0.05, zero=3, low=-128, high=127, dtype=torch.int8):
    grid = scale, zero, low, high, dtype
    return OPS.dequantize_per_tensor(OPS.quantize_per_tensor(x, *grid), *grid)


def exported(body, *inputs, **parts):
    return export(Net(body, **parts), inputs), inputs


def quantized(body, *inputs, dynamic=False, **parts):
    return export(quantize(Net(body, **parts), [inputs], is_dynamic=dynamic), inputs), inputs


def norm(kind=nn.BatchNorm2d, **options):
    return trained(kind(4, **options))


@case
def two_activations():
    def body(m, x):
        kernels = (
            m.fc(x),
            m.conv(x),
            x + x.neg().exp(),
            x * x,
            F.dropout(m.norm(m.conv(-x)), 0, False),
        )
        return [F.relu(detour(F.relu6(each))) for each in kernels]

    parts = {"fc": nn.Linear(4, 4), "conv": nn.Conv2d(4, 4, 1), "norm": norm()}
    return exported(body, 9 * randn(2, 4, 4, 4), **parts)


@case
def norm_after_a_linear():
    def body(m, x):
        return m.a(m.fc(x.reshape(-1, 4)).view(2, 4, 4)), m.b(m.other(x))

    parts = {"fc": nn.Linear(4, 4), "other": nn.Linear(4, 4)}
    return exported(body, randn(2, 4, 4), a=norm(nn.BatchNorm1d), b=norm(nn.BatchNorm1d), **parts)


@case
def norm_after_a_grouped_deconvolution():
    conv = nn.ConvTranspose2d(4, 4, 3, groups=2)
    return exported(
        lambda m, x: m.norm(detour(m.conv(x))), randn(1, 4, 5, 5), conv=conv, norm=norm()
    )


@case
def norms_after_a_shared_convolution():
    def body(m, x, y):
        return m.a(m.conv(x)), m.b(m.conv(y))

    inputs = randn(1, 4, 5, 5), randn(1, 4, 7, 7)
    return exported(body, *inputs, conv=nn.Conv2d(4, 4, 3), a=norm(), b=norm())


@case
def norms_without_weights():
    a, b = norm(affine=False), norm(affine=False)
    return exported(lambda m, x: m.b(detour(m.a(x))), randn(2, 4, 3, 3), a=a, b=b)


@case
def a_constant_with_unlike_readers():
    def body(m, x, y):
        image = F.conv_transpose2d(F.conv2d(x, m.w[:4]).sigmoid(), m.w[:4])
        row = F.conv1d(F.conv1d(y, m.v[:4]).sigmoid(), m.v[:4])
        return image + m.w[:4].mean(), row, F.conv2d(x, m.w[:4]).sum() * m.w[:4]

    return exported(body, randn(1, 4, 7, 7), randn(1, 4, 9), w=randn(8, 4, 3, 3), v=randn(8, 4, 3))


@case
def a_bias_that_is_no_vector():
    def body(m, x):
        return (
            torch.addmm(m.b[:5], x, m.w),
            torch.addmm(m.column, -x, m.w),
            F.linear(x, m.v, m.b[:5]),
        )

    return exported(
        body, randn(5, 8), b=randn(16, 8), column=randn(5, 1), w=randn(8, 8), v=randn(8, 8)
    )


@case
def a_scaled_addmm():
    def body(m, x):
        return torch.addmm(m.b, x, m.w.t(), beta=0.5, alpha=2)

    return exported(body, randn(5, 8), b=randn(8), w=randn(8, 8))


@case
def products_that_could_be_linears():
    def body(m, x, ids):
        tied = F.embedding(ids, m.w) @ m.w.t()
        return x @ m.w.t(), tied, torch.einsum("btk,nk->btn", -x, m.w)

    return exported(body, randn(2, 5, 8), torch.randint(4, (2, 3)), w=randn(4, 8))


@case
def linears_that_are_found_by_their_provenance():
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8, bias=False)).eval()
    inputs = (randn(2, 8, 8),)
    return export(model, inputs, strict=True).run_decompositions(), inputs


@case
def quantized_linears_that_are_decomposed():
    layers = [nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8, bias=False), nn.Hardtanh(-0.1, 0.1)]
    model = nn.Sequential(*layers, nn.Linear(8, 16))
    program, inputs = quantized(lambda m, x: m.layers(detour(x)), randn(8, 8, 8), layers=model)
    return program.run_decompositions(), inputs


@case
def a_quantized_linear_that_is_decomposed_into_a_bmm():
    program, inputs = quantized(
        lambda m, x: m.linear(x.sigmoid().transpose(0, 1)), randn(4, 6, 8), linear=nn.Linear(8, 8)
    )
    program = program.run_decompositions()
    assert torch.ops.aten.bmm.default in {node.target for node in program.graph.nodes}
    return program, inputs


@case
def a_written_buffer_as_a_weight():
    def body(m, x):
        y = x @ detour(m.cache)
        m.cache.copy_(y[:4])
        return y + x

    return exported(body, randn(6, 4), cache=nn.Buffer(torch.zeros(4, 4)))


@case
def softmax_after_a_convolution():
    def body(m, x):
        return m.conv(x).view(1, 16, 4).softmax(-1).view(1, 4, 4, 4), m.conv(-x).softmax(-1)

    return exported(body, randn(1, 3, 4, 4), conv=nn.Conv2d(3, 4, 1))


@case
def channels_last_activations():
    def body(m, x):
        return F.relu(F.relu6(m.conv(x))), m.other(x).softmax(-1)

    x = 9 * randn(1, 3, 4, 4).to(memory_format=torch.channels_last)
    return exported(body, x, conv=nn.Conv2d(3, 4, 1), other=nn.Conv2d(3, 4, 1))


@case
def equal_outputs():
    def body(m, x):
        return x.sigmoid(), x.sigmoid(), fake(x), fake(x), m.fc(x), m.fc(x)

    return exported(body, randn(3, 4), fc=nn.Linear(4, 4))


@case
def a_permuted_output():
    return exported(
        lambda _, x: (x.permute(0, 2, 3, 1).neg() + 1).permute(0, 3, 1, 2).mT.mT, randn(2, 3, 4, 5)
    )


@case
def kernels_that_compute_something_else():
    def body(_, x):
        resized = F.interpolate(x, scale_factor=1.5, mode="bilinear")
        return F.gelu(x / 4, approximate="tanh") * 4 - x.relu(), resized, x.max(1)[0]

    return exported(body, 8 * randn(1, 2, 5, 5))


@case
def float_arithmetic_between_codes():
    def body(_, a, b):
        return [fake(op(fake(a).t(), fake(b, 0.03).t()).t(), 0.07) for op in (torch.add, torch.mul)]

    return exported(body, randn(64, 64), randn(64, 64))


@case
def a_float_mean_between_codes():
    def body(m, x):
        return m.fc(m.conv(x).permute(0, 2, 3, 1).mean((1, 2)))

    return quantized(body, randn(16, 3, 5, 5), conv=nn.Conv2d(3, 16, 1), fc=nn.Linear(16, 16))


@case
def integer_kernels_among_movement():
    def body(m, x):
        y = m.conv(x.permute(0, 3, 1, 2)).relu()
        pooled = F.adaptive_avg_pool2d(y + m.same(y), 1)
        return m.fc((y * pooled).permute(0, 2, 3, 1))

    parts = {"conv": nn.Conv2d(4, 8, 1), "same": nn.Conv2d(8, 8, 2, padding="same")}
    return quantized(body, randn(2, 6, 6, 4), fc=nn.Linear(8, 4), **parts)


@case
def a_clamp_between_two_scales():
    def body(m, x):
        y = m.conv(detour(x)).clamp(0.2, 8)
        return y + y.mT

    return quantized(body, randn(2, 4, 4, 4), conv=nn.Conv2d(4, 4, 1))


@case
def codes_of_another_kind():
    def body(_, x):
        unsigned = fake(fake(x, 0.05, 128, 0, 255, torch.uint8).t(), 0.05, 128, 0, 255, torch.uint8)
        return unsigned, fake(fake(x).relu(), 0.02), fake(x, 0.1, 0, -8, 7)

    return exported(body, 2 * randn(8, 8))


@case
def a_pad_and_a_conv1d_next_to_codes():
    def body(m, x):
        return F.pad(fake(x), (1, 1)).tanh(), fake(detour(m.conv(detour(fake(-x))).relu()))

    return exported(body, randn(2, 4, 6), conv=nn.Conv1d(4, 4, 3))


@case
def a_dequantize_with_unlike_readers():
    def body(_, x):
        y = fake(x)
        return y.view(2, -1).tanh(), F.avg_pool2d(y, 2), fake(y + y), y

    return exported(body, randn(2, 4, 4, 4))


@case
def dynamic_quantization_and_layouts():
    def body(m, x):
        y = m.first(x.permute(0, 3, 1, 2)).relu()
        z = m.second(y.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2))
        return m.fc(z.permute(0, 2, 3, 1)), y.mT

    convs = {"first": nn.Conv2d(4, 4, 1), "second": nn.Conv2d(4, 4, 1)}
    return quantized(body, randn(2, 4, 4, 4), dynamic=True, fc=nn.Linear(4, 4), **convs)


@pytest.mark.parametrize("name", CASES)
def test_is_right_by_every_way_in(name):
    torch.manual_seed(0)
    assert faults(*CASES[name](), WAYS) == {}


def test_the_report_names_what_the_stock_lowering_would_get_wrong():
    program, _ = norms_after_a_shared_convolution()
    repairs = tautomer.optimize(program, "xnnpack", exact=True).report.repairs
    assert any("constant" in repair.reason for repair in repairs)
    assert not tautomer.optimize(program, "portable").report.repairs
