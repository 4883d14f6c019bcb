"""Random models that compute with their sizes, and have branches and loops."""

import itertools

import numpy as np
import onnx
from onnx import helper
from onnx_random_models import OPEN_END, Builder

FLOAT, INT64, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.BOOL


def declared(name, dtype=FLOAT, shape=None):
    return helper.make_tensor_value_info(name, dtype, shape)


class SizeBuilder(Builder):
    def __init__(self, seed):
        super().__init__(seed)
        self.serial, self.depth = itertools.count(), 0
        for axis, dim in enumerate(self.graph.input[0].type.tensor_type.shape.dim):
            if self.chance(0.5):
                dim.dim_param = f"n{axis}"

    def fresh(self):
        return f"v{next(self.serial)}"

    def add(self, op_type, *inputs, outputs=1, **attributes):
        names = [self.fresh() for _ in range(outputs)]
        self.graph.node.append(helper.make_node(op_type, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def size(self, x, depth=2):
        if depth == 0 or self.chance(0.35):
            of = self.pick(x, x, *self.shapes)
            number = self.ints(self.pick(0, 1, 1, 2, 3))
            return self.extent(of, self.axis(of)) if self.chance(0.7) else number
        op_type = self.pick("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max")
        other = self.ints(self.pick(2, 3)) if op_type in ("Div", "Mod") else self.size(x, depth - 1)
        return self.add(op_type, self.size(x, depth - 1), other)

    def scalar(self, size):
        return self.with_axes("Squeeze", size, [0], 13)

    def computed_slice(self, x):
        start = self.pick(self.size(x), self.ints(0), self.ints(1), self.ints(-2))
        end = self.pick(self.size(x), self.size(x), self.ints(OPEN_END), self.ints(-1))
        step = self.ints(self.pick(1, 1, 1, 2))
        return self.add("Slice", x, start, end, self.ints(self.axis(x)), step)

    def computed_pad(self, x):
        pads = [self.ints(0)] * (2 * self.rank(x))
        pads[self.random.randrange(len(pads))] = self.add("Abs", self.size(x, 1))
        return self.add("Pad", x, self.add("Concat", *pads, axis=0))

    def computed_split(self, x):
        axis = self.axis(x)
        first = self.add("Div", self.extent(x, axis), self.ints(self.pick(2, 3)))
        sizes = self.add("Concat", first, self.add("Sub", self.extent(x, axis), first), axis=0)
        return self.pick(*self.add("Split", x, sizes, axis=axis, outputs=2))

    def positions(self, x):
        """Adds a row of a table, or a count, to each position."""
        start = self.pick(self.ints(0), self.size(x, 0))
        stop = self.add("Add", start, self.extent(x, -1))
        if self.chance(0.5):
            table = self.constant(self.floats(self.pick(1, 5, 8, 30)))
            return self.add("Add", x, self.add("Slice", table, start, stop))
        count = self.add("Range", *map(self.scalar, (start, stop, self.ints(1))))
        return self.add("Add", x, self.add("Cast", count, to=FLOAT))

    def filled(self, x):
        sizes = [self.pick(self.extent(x, axis), self.size(x, 1)) for axis in range(self.rank(x))]
        zeros = self.add("ConstantOfShape", self.add("Concat", *sizes, axis=0))
        return self.pick(self.add("Add", x, zeros), self.add("Concat", x, zeros, axis=self.axis(x)))

    def selected(self, x):
        """As many rows as the data decide."""
        places = self.add("Transpose", self.add("NonZero", self.add("Relu", x)))
        return self.with_axes("Unsqueeze", self.add("GatherND", x, places), [self.pick(0, 1)], 13)

    def measured(self, x):
        return self.add("Add", x, self.add("Cast", self.size(x, 3), to=FLOAT))

    def body(self, x, inputs=(), first=(), keeps_rank=True):
        """Takes some steps from `x`, and moves their nodes into a graph."""
        count, outer, y = len(self.graph.node), dict(self.shapes), x
        self.depth += 1
        for _ in range(self.random.randint(0, 4)):
            z = self.attempt(self.pick(*self.steps()), y)
            y = z if self.rank(z) == self.rank(x) or not keeps_rank else y
        self.depth -= 1
        outputs = [self.add("Identity", name) for name in (*first, y)]
        types = [declared(name, BOOL) for name in outputs[:-1]] + [declared(outputs[-1])]
        graph = helper.make_graph(self.graph.node[count:], self.fresh(), inputs, types)
        del self.graph.node[count:]
        self.shapes = outer
        return graph

    def branch(self, x):
        if self.chance(0.6):
            condition = self.add(self.pick("Equal", "Less"), self.size(x, 1), self.size(x, 0))
        else:
            total = self.add("ReduceSum", x, keepdims=0)
            condition = self.add("Less", total, self.constant(0, np.float32))
        return self.add("If", condition, then_branch=self.body(x), else_branch=self.body(x))

    def loop(self, x):
        trip, going, state = self.fresh(), self.fresh(), self.fresh()
        inputs = [declared(trip, INT64, []), declared(going, BOOL, []), declared(state)]
        body = self.body(x, inputs, [going])
        for node in body.node:
            node.input[:] = [
                state if name == x and self.chance(0.8) else name for name in node.input
            ]
        return self.add("Loop", self.scalar(self.ints(self.pick(0, 1, 2, 2))), "", x, body=body)

    def steps(self):
        own = (
            *(self.computed_slice, self.computed_slice, self.computed_pad, self.computed_split),
            *(self.positions, self.filled, self.selected, self.measured),
            *(self.transpose, self.transpose, self.there_and_back, self.reshape, self.concat),
            *(self.binary, self.unary, self.view, self.conv, self.matmul),
        )
        return own + (self.branch, self.branch, self.loop) * (self.depth < 2)

    def build(self):
        x = self.attempt(self.transpose, "x")
        for _ in range(self.random.randint(3, 8)):
            x = self.attempt(self.pick(*self.steps()), x)
        return self.finish(self.attempt(self.transpose, x))
