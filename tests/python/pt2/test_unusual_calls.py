"""What holds for the examples need not hold for a later call. Each case goes both ways in."""

import concurrent.futures
import sys

import pytest
import torch
import torch.nn.functional as F
from executorch.exir import to_edge
from pt2_support import Function, calls, check_program, dq, on_unusual_calls, permutes, q, randn

import tautomer
from bench.pt2 import forms
from bench.pt2.compare import Original
from tautomer.executorch import EGraphPass

BOTH_FORMS = pytest.mark.parametrize("form", ["aten", "core"])


def packed(x):
    return x.clone(memory_format=torch.contiguous_format)


def detour(x):
    """`x` again, contiguous, by way of something to optimize."""
    return packed(packed(x.movedim(0, -1)).neg().neg().movedim(-1, 0))


def check(function, *inputs, form, backend="portable", **buffers):
    """Returns the program as the command line and as `tautomer.optimize` leave it."""
    program = forms.export(Function(function, **buffers), inputs, form)
    live = tautomer.optimize(program, backend).program
    Original(program, [program.example_inputs]).check_values(live)
    on_unusual_calls(program, sensitive=False).check_values(live)
    return check_program(program, sensitive=True, backends=[backend])[backend], live


@torch.library.custom_op("tautomer_test::flat_sum", mutates_args=[])
def flat_sum(x: torch.Tensor) -> torch.Tensor:
    return x.view(-1).cumsum(0)


flat_sum.register_fake(lambda x: x.new_empty(x.numel()))


def write_to_a_reshape(x):
    y = (x.movedim(0, -1).sin().movedim(-1, 0) + 1).cos()
    y.reshape(-1)[:5].zero_()
    return y


def view_of_a_branch(x):
    return torch.cond(x.sum() > 0, detour, lambda y: detour(y) + 1, (x,)).view(-1)


STRIDED = {
    "clone": lambda x: packed(x).view(2, 12),
    "pointwise": lambda x: detour(x).sin().view(6, 4),
    "cat": lambda x: torch.cat(x.split(1)).view(-1),
    "dtype": lambda x: detour(x).view(torch.int16),
    "complex": lambda x: torch.view_as_complex(detour(x).view(2, 3, 2, 2)).abs(),
    "group_norm": lambda x: F.group_norm(detour(x), 1),
    "integer pool": lambda x: q(F.max_pool2d(dq(q(x.view(1, 2, 3, 4), 0.1), 0.1), 2), 0.1),
    "custom": lambda x: flat_sum(detour(x)),
    "as_strided": lambda x: x.sin().as_strided((4, 6), (1, 4)).t(),
    "as_strided of a copy": lambda x: detour(x).as_strided((4, 4), (2, 1), 3),
    "write": write_to_a_reshape,
    "branch": view_of_a_branch,
}


@BOTH_FORMS
@pytest.mark.parametrize("function", STRIDED.values(), ids=STRIDED)
def test_an_argument_may_have_other_strides(function, form):
    check(function, randn(2, 3, 4), form=form)


def test_one_copy_of_the_argument_serves_many_views():
    def f(x):
        return [detour(function(x)).view(-1) for function in (torch.sin, torch.cos, torch.tanh)]

    for form, copies in [("aten", 0), ("core", 1)]:
        for program in check(f, randn(2, 3, 4), form=form):
            assert len(calls(program, "clone")) == copies and not permutes(program)


@BOTH_FORMS
def test_two_arguments_may_be_one_tensor(form):
    def f(a, b):
        c = b.clone()
        a.add_(1)
        return c * 2

    for program in check(f, torch.ones(3), torch.ones(3), form=form):
        x = torch.ones(3)
        assert program.module()(x, x).tolist() == [2, 2, 2]


def write_to_the_argument(x, state):
    old = detour(state)
    x.add_(1)
    return old + state.t().sin().t()


def write_to_the_buffer(x, state):
    old = detour(x)
    state.add_(1)
    return old * 2


@BOTH_FORMS
@pytest.mark.parametrize("function", [write_to_the_argument, write_to_the_buffer])
def test_an_argument_may_be_a_buffer(function, form):
    def twice_on_its_buffer(program):
        module = program.module()
        module.state.copy_(randn(3, 3))
        return [module(module.state).clone() for _ in range(2)]

    original = forms.export(Function(function, state=randn(3, 3)), [randn(3, 3)], form)
    for program in check(function, randn(3, 3), form=form, state=randn(3, 3)):
        torch.testing.assert_close(twice_on_its_buffer(program), twice_on_its_buffer(original))


def test_a_write_to_a_copy_stays_there_though_it_reads_what_is_written_later():
    def f(x, state):
        y = x.sin()
        total = y.clone().add_(state)
        state.add_(1)
        return detour(total), y * 2

    check(f, randn(3, 3), form="aten", state=randn(3, 3))


CALLS = []


@torch.library.custom_op("tautomer_test::count", mutates_args=[])
def count(x: torch.Tensor, label: str) -> torch.Tensor:
    CALLS.append(label)
    return x + torch.rand(x.shape)


count.register_fake(lambda x, label: torch.empty_like(x))


@BOTH_FORMS
def test_a_custom_operator_is_not_merged_dropped_or_reordered(form):
    def f(x):
        x = detour(x)
        first, _, second, again = (count(x, label) for label in "abcc")
        return again - second, first

    def labels(program):
        CALLS.clear()
        program.module()(randn(3, 3))
        return list(CALLS)

    expected = labels(forms.export(Function(f), [randn(3, 3)], form))
    for program in check(f, randn(3, 3), form=form):
        assert labels(program) == expected


@BOTH_FORMS
def test_pytorchs_own_libraries_are_known_to_be_pure(form):
    def f(x):
        choose = torch.ops.quantized_decomposed.choose_qparams.tensor
        return choose(x, -128, 127, 1e-7, torch.int8)[0] + choose(x, -128, 127, 1e-7, torch.int8)[0]

    for program in check(f, randn(3, 3), form=form):
        assert len(calls(program, "choose_qparams")) == 1


def odd_calls(x):
    scalar, zero = x[5], torch.tensor(0)
    image = detour(x.view(1, 2, 2, 2))
    return (
        torch.gather(x, 0, torch.tensor(2)),
        torch.gather(scalar, 0, zero),
        torch.gather(scalar, 0, zero.view(1)),
        scalar.index_select(0, zero),
        torch.stack([scalar.softmax(0), scalar.cumsum(-1), scalar.amax(0), scalar.flip(0)]),
        scalar.repeat(2),
        F.prelu(image, scalar),
        F.max_pool2d(image, 2, stride=2**25),
    )


@BOTH_FORMS
def test_a_call_that_the_table_has_no_rule_for_is_kept(form):
    check(odd_calls, randn(8), form=form)


@BOTH_FORMS
def test_a_clamp_keeps_a_nan(form):
    def f(x):
        codes = q(x.nan_to_num(), 0.5)
        clamped = [detour(x).clamp(-1, 1), F.relu6(detour(x)), detour(x).relu()]
        return *clamped, dq(codes, torch.nan).clamp(0, 1), dq(codes, 0.5).clamp(torch.nan)

    x = randn(3, 3).fill_diagonal_(torch.nan)
    for program in check(f, x, form=form):
        assert all(output.diagonal().isnan().all() for output in program.module()(x))


@pytest.mark.parametrize("through_the_pass", [False, True])
def test_threads_may_optimize_one_program(through_the_pass):
    def f(x):
        for _ in range(10):
            x = detour(x).transpose(0, 1).sin()
        return x

    program = forms.export(Function(f), [randn(2, 3, 4)], "aten")
    if through_the_pass:
        program = to_edge(program).exported_program()
    step = EGraphPass("xnnpack")

    def work(_):
        return str(
            step(program).exported_program
            if through_the_pass
            else tautomer.optimize(program).program
        )

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert set(pool.map(work, range(8))) == {work(0)}
    finally:
        sys.setswitchinterval(interval)
