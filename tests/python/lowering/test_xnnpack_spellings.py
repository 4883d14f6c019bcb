"""Models that another spelling makes faster, lowered and run on XNNPACK."""

import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from torch import nn, randn
from torch.export import export
from torch.nn import functional as F
from ways_in import Net, faults, trained

import tautomer.executorch
from bench.lowering.xnnpack import quantize

CASES = {}


def case(*rules):
    def register(function):
        CASES[function.__name__] = function, rules

    return register


def between_linears(body, features=8):
    parts = {"first": nn.Linear(8, 8), "last": nn.Linear(features, 8)}
    return Net(lambda m, x: m.last(body(m.first(x))), **parts), randn(2, 5, 8)


def after_a_peak(layer, *shape):
    """An earlier layer needs more memory than any spelling of this one."""
    wide = nn.Conv1d(shape[1], 16 * shape[1], 1)

    def body(m, x):
        return m.layer(m.wide(x.flatten(2))[:, 1 : shape[1] + 1].reshape(shape))

    return Net(body, wide=wide, layer=layer), randn(shape)


@case("guard_by_padding")
def attention():
    def body(h):
        h = h.view(2, 5, 2, 4).transpose(1, 2)
        return F.scaled_dot_product_attention(h, h, h).transpose(1, 2).reshape(2, 5, 8)

    return between_linears(body)


@case("open_layer_norm")
def layer_norm():
    return Net(lambda m, x: m.fc(F.layer_norm(x * x, (96,))), fc=nn.Linear(96, 8)), randn(2, 64, 96)


@case("open_group_norm")
def group_norm():
    layers = nn.Conv2d(4, 32, 3), nn.GroupNorm(4, 32), nn.SiLU(), nn.Conv2d(32, 4, 3)
    for vector in layers[1].parameters():
        nn.init.normal_(vector)
    return nn.Sequential(*layers), randn(2, 4, 12, 12)


@case("root_of_squares", "sum_as_mean")
def unit_vectors():
    return Net(lambda m, x: F.normalize(m.fc(x), dim=-1), fc=nn.Linear(8, 64)), randn(32, 8)


@case("take_as_slices")
def roll_and_consecutive_indices():
    model, _ = between_linears(lambda h: h.roll(-2, 2).index_select(2, torch.arange(1, 8)), 7)
    return model, randn(2, 50, 8)


@case("scatter_as_cat", "where_as_cat")
def assignment():
    def body(h):
        out = h.new_zeros(2, 5, 16)
        out[..., :8] = h
        out[..., 8:] = h.sigmoid()
        out[:, 1] = out[:, 3].exp()
        return out

    return between_linears(body, features=16)


@case("fold_constant")
def a_table_read_by_two_indices():
    def body(m, x):
        steps = torch.arange(5)
        return m.fc(x) + m.table.weight[steps[:, None], steps[:4] - 2]

    return Net(body, fc=nn.Linear(8, 4), table=nn.Embedding(6, 3)), randn(2, 5, 8)


@case("fold_constant")
def weight_norm():
    return nn.utils.parametrizations.weight_norm(nn.Conv1d(8, 8, 3)), randn(1, 8, 20)


@case("skip_unread")
def first_token():
    def body(m, x):
        heads = m.fc(x).view(2, 40, 2, 16).transpose(1, 2)
        mixed = ((heads @ heads.mT).softmax(-1) @ heads).transpose(1, 2).flatten(2)
        return (x + F.gelu(m.out(mixed)))[:, :1]

    return Net(body, fc=nn.Linear(32, 32), out=nn.Linear(32, 32)), randn(2, 40, 32)


@case("unfold_conv")
def patches():
    return nn.Conv2d(3, 96, 8, 8), randn(2, 3, 34, 32)


@case("unfold_conv")
def strided_convolution_and_norm():
    layer = nn.Sequential(nn.Conv2d(256, 256, 3, 2, 1), trained(nn.BatchNorm2d(256)), nn.ReLU())
    return after_a_peak(layer, 1, 256, 7, 8)


@case("split_depthwise")
def large_depthwise():
    return after_a_peak(nn.Conv2d(16, 16, (9, 7), (1, 2), (4, 2), groups=16), 2, 16, 12, 13)


@case("group_depthwise")
def large_depthwise_on_codes():
    x = randn(1, 16, 12, 12)
    return quantize(nn.Sequential(nn.Conv2d(16, 16, 7, 1, 3, groups=16), nn.ReLU()), [(x,)]), x


@case("pool_as_conv", "expand_as_product")
def padded_pool_and_nearest_resize():
    layers = (
        nn.Conv2d(4, 8, 3),
        nn.AvgPool2d(3, 2, 1),
        nn.Upsample(scale_factor=2),
        nn.Conv2d(8, 4, 3),
    )
    return nn.Sequential(*layers), randn(2, 4, 12, 12)


@pytest.mark.parametrize("name", CASES)
def test_is_one_delegate_with_the_same_results(name):
    make, rules = CASES[name]
    torch.manual_seed(0)
    model, x = make()
    program, reports = export(model, (x,)), []
    lowered = tautomer.executorch.to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner()], reports=reports
    )
    assert not faults(program, (x,), ["function"])
    assert set(rules) <= set(reports[0].applied)
    calls = [
        n.target.__name__ for n in lowered.exported_program().graph.nodes if n.op == "call_function"
    ]
    assert [call for call in calls if call != "getitem"] == ["executorch_call_delegate"]
