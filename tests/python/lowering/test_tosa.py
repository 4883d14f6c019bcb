"""Random TOSA programs through the optimizer, in the reference model and under Vela."""

import math
import os
import random

import numpy as np
import pytest
import tomlkit
from executorch.backends.arm.ethosu import EthosUCompileSpec

from tautomer import Error, _core
from tautomer._calibrate import ethos_u, rates
from tautomer._optimizer import Optimizer
from tautomer.executorch._ethos_u import partition, reference, routes, tosa
from tautomer.executorch._ethos_u.adjacent import with_adjacent_kernels
from tautomer.executorch._ethos_u.builder import Builder, sizes
from tautomer.executorch._ethos_u.reader import Reader
from tautomer.executorch._ethos_u.tables import tabulated
from tautomer.executorch._ethos_u.tosa import Program, Tensor
from tautomer.executorch._ethos_u.writer import Writer

PROGRAMS = int(os.environ.get("TAUTOMER_GRAPHS", "60"))
PROPAGATE = {"nan_mode": "PROPAGATE"}


class Draft(Builder):
    """Each step takes an int8 image and gives one, in the patterns that Arm's passes write."""

    def __init__(self, seed):
        super().__init__()
        self.draw, self.random = random.Random(seed), np.random.default_rng(seed)

    def codes(self, *shape, dtype="INT8"):
        return Tensor.of(dtype, self.random.integers(-127, 128, shape))

    def widened(self, x):
        wide = self.rescale(x, "INT32", shift=self.draw.choice((30, 30, 27)))
        self.operators[-1].inputs[3] = self.codes(1)
        return wide

    def narrowed(self, x, shift):
        codes = self.rescale(x, "INT8", self.draw.randrange(1 << 30, 1 << 31), shift)
        self.operators[-1].inputs[4] = Tensor.of("INT8", [self.draw.randint(-9, 9)])
        return codes

    def conv(self, x):
        n, h, w, c = x.shape
        side = self.draw.choice([s for s in (1, 1, 2, 4) if h % s == w % s == 0])
        depthwise, outputs = self.draw.random() < 0.2, self.draw.choice((4, 8, 12))
        weights = self.codes(*((side, side, c, 1) if depthwise else (outputs, side, side, c)))
        shape = (n, h // side, w // side, c if depthwise else outputs)
        kind = "DEPTHWISE_CONV2D" if depthwise else "CONV2D"
        sums = self.convolve(kind, x, weights.data, self.draw.randint(-9, 9), shape)
        self.operators[-1].inputs[2] = self.codes(shape[-1], dtype="INT32")
        self.operators[-1].attributes["stride"] = [side, side]
        result = self.narrowed(sums, 39)
        if self.draw.random() < 0.7:
            multipliers = self.random.integers(1 << 30, 1 << 31, shape[-1])
            shifts = self.random.integers(38, 41, shape[-1])
            self.operators[-1].inputs[1:3] = (
                Tensor.of("INT32", multipliers),
                Tensor.of("INT8", shifts),
            )
            self.operators[-1].attributes["per_channel"] = True
        return result

    def arithmetic(self, x):
        like = [self.draw.choice((1, size)) for size in x.shape]
        other = self.draw.choice(
            [lambda: x, lambda: self.function(x), lambda: self.codes(*like), lambda: self.reduce(x)]
        )()
        operands = [self.widened(x), self.widened(other)]
        if self.draw.random() < 0.5:
            product = self.add("MUL", [*operands, Tensor.of("INT8", [0])], x.shape)
            return self.narrowed(product, 39)
        sums = self.add(self.draw.choice(("ADD", "SUB")), operands, x.shape)
        return self.narrowed(self.move(sums) if self.draw.random() < 0.3 else sums, 33)

    def function(self, x):
        if self.draw.random() < 0.5:
            return self.add("TABLE", [x, self.codes(256)], x.shape)
        return self.add("CLAMP", [x], x.shape, min_val=[256 - 40], max_val=[90], **PROPAGATE)

    def reduce(self, x):
        sums, maximum = self.widened(x), x
        for axis in self.draw.sample(range(1, 4), self.draw.randint(1, 2)):
            shape = (*sums.shape[:axis], 1, *sums.shape[axis + 1 :])
            sums = self.add("REDUCE_SUM", [sums], shape, axis=axis)
            maximum = self.add("REDUCE_MAX", [maximum], shape, axis=axis, **PROPAGATE)
        return self.draw.choice((maximum, self.narrowed(sums, 34)))

    def move(self, x):
        factors = [f for s in x.shape[1:] for f in ((2, s // 2) if s % 4 == 0 else (s,))]
        order = self.draw.sample(range(len(factors)), len(factors))
        moved = self.transpose(x, tuple(factors), order)
        return self.reshape(moved, (1, *self.draw.sample(x.shape[1:], 3)))

    def pieces(self, x):
        axis = self.draw.randint(1, 3)
        cut = self.draw.randint(1, x.shape[axis])
        parts = [self.slice(x, x.shape, axis, x.shape[axis] - cut, x.shape[axis]), self.function(x)]
        joined = self.concat(parts, [each.shape for each in parts], axis)
        return self.draw.choice((parts[0], joined))

    def pad(self, x):
        n, h, w, c = x.shape
        if self.draw.random() < 0.5:
            return self.add("TILE", [x, sizes([1, 2, 1, 1])], (n, 2 * h, w, c))
        return self.add(
            "PAD", [x, sizes([0, 0, 1, 1, 0, 2, 0, 0]), self.codes(1)], (n, h + 2, w + 2, c)
        )

    def product(self, x):
        (_, h, w, c), zero = x.shape, self.codes(1)
        operands = self.reshape(x, (h, w, c)), self.transpose(x, (h, w, c), (0, 2, 1))
        sums = self.add("MATMUL", [*operands, zero, zero], (h, w, w), "INT32")
        return self.reshape(self.narrowed(sums, 40), (1, h, w, w))


def random_program(seed):
    draft = Draft(seed)
    values = [Tensor("INT8", (1, *draft.draw.choices((4, 8, 12, 3), k=3)), name="x")]
    steps = "conv conv arithmetic arithmetic function reduce move move move pieces pad product"
    for _ in range(draft.draw.randint(2, 9)):
        x = values[-1] if draft.draw.random() < 0.8 else draft.draw.choice(values)
        values.append(getattr(draft, draft.draw.choice(steps.split()))(x))
    outputs = dict.fromkeys((values[-1], draft.draw.choice(values[1:])))
    outputs = [draft.add("IDENTITY", [each], each.shape) for each in outputs]
    return Program(values[:1], draft.operators, outputs).pruned()


@pytest.mark.parametrize("profile", ["ethos-u85", "ethos-u55"])
def test_every_spelling_gives_the_same_bits(profile):
    optimizer, changed = Optimizer(profile, {}), 0
    for seed in range(PROGRAMS):
        flatbuffer = tosa.serialize(random_program(seed))
        reader = Reader(tabulated(with_adjacent_kernels(tosa.parse(flatbuffer))))
        graph, report = optimizer(reader.graph)
        writer, draw = Writer(graph, reader), random.Random(seed)
        cycles = {key: draw.random() for key in writer.probes()}
        try:
            reference.verify(flatbuffer, tosa.serialize(writer.program(cycles)))
        except Error as error:
            pytest.fail(f"seed {seed}: {error}")
        changed += report.cost_after < report.cost_before
    assert changed > PROGRAMS / 4


def test_a_wrong_program_is_not_verified():
    program = random_program(0)
    right = tosa.serialize(program)
    program.operators[-1].kind = "BITWISE_NOT"
    with pytest.raises(Error, match="differs"):
        reference.verify(right, tosa.serialize(program))


@pytest.mark.parametrize("npu", ["ethos-u85-256", "ethos-u55-128"])
def test_a_dear_permutation_takes_a_cheaper_route(npu):
    builder, x = Builder(), Tensor("INT8", (16, 16, 3, 3, 16), name="x")
    moved = builder.transpose(x, x.shape, (2, 0, 3, 1, 4))
    stock = tosa.serialize(Program([x], builder.operators, [moved]))
    ours, report = partition.optimize(
        stock, Optimizer(npu[:9], {}), EthosUCompileSpec(npu).compiler_flags
    )
    reference.verify(stock, ours)
    assert report.estimate.cycles_after < report.estimate.cycles_before / 2
    assert report.estimate.sram_after <= report.estimate.sram_before


def test_a_program_that_cannot_gain_stays_as_it_is():
    draft = Draft(0)
    x = Tensor("INT8", (1, 8, 8, 16), name="x")
    stock = tosa.serialize(Program([x], draft.operators, [draft.function(x)]))
    flags = EthosUCompileSpec("ethos-u85-256").compiler_flags
    assert partition.optimize(stock, Optimizer("ethos-u85", {}), flags)[0] is stock


def test_without_prices_a_permutation_stays_whole():
    move = routes.simplified((1, 4, 1, 2, 3, 5), (3, 4, 0, 5, 1, 2))
    assert move == routes.Transpose((4, 30), (1, 0))
    assert routes.Routes(move, "INT8").cheapest(lambda _: math.inf) == [move]


@pytest.mark.parametrize(("shift", "kinds"), [(31, ["IDENTITY"]), (32, ["TABLE"])])
def test_rescales_merge_only_where_every_code_stays(shift, kinds):
    builder, x = Builder(), Tensor("INT8", (4, 4), name="x")
    result = builder.rescale(builder.rescale(x, "INT32", shift=29), "INT8", shift=shift)
    program = Program([x], builder.operators, [result])
    assert [each.kind for each in tabulated(program).operators] == kinds
    reference.verify(tosa.serialize(program), tosa.serialize(tabulated(program)))


@pytest.mark.parametrize(("dtype", "limit"), [("INT4", 7), ("INT48", (1 << 47) - 1)])
def test_packed_constants_survive_a_file(dtype, limit):
    builder, constant = Builder(), Tensor.of(dtype, [-limit, -1, 0, 1, limit])
    program = Program([], builder.operators, [builder.add("IDENTITY", [constant], (5,))])
    (read,) = tosa.parse(tosa.serialize(program)).operators[0].inputs
    assert read.data.tolist() == constant.data.tolist()


def test_the_profile_is_what_vela_estimates():
    profile = tomlkit.parse(_core.profile_text("ethos-u85"))
    (row,) = (row for row in profile["kernel"] if "pad" in row["ops"])
    built_in, row["byte"] = row["byte"], 99
    chosen = [probe for probe in ethos_u.probes() if probe[0] == "pad"]
    flags = EthosUCompileSpec("ethos-u85-256").compiler_flags
    rates.fit(profile, *ethos_u.measure(profile, chosen, flags))
    assert row["byte"] == pytest.approx(built_in, rel=0.1)
