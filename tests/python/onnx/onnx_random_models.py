"""Random models as exporters write them: any opset, negative axes, sizes computed from Shape."""

import random
from contextlib import suppress

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.onnx import runtime

OPSETS = (11, 12, 13, 14, 17, 18, 19, 21, 23)
MOST_ELEMENTS = 3000
OPEN_END = 2**63 - 1
RARE_TYPES = "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 BFLOAT16 DOUBLE INT4"


def within_the_standard(model, feeds):
    """ONNX Runtime lets a slope enlarge its input, and joins an empty part of any shape, which
    leaves elements unwritten."""
    nodes = [n for n in model.graph.node if n.op_type in ("Concat", "PRelu")]
    if not nodes:
        return list(feeds)
    names = list({name for node in nodes for name in (*node.input, *node.output)})

    def fits(node, shapes):
        if node.op_type == "PRelu":
            return shapes[node.input[0]] == shapes[node.output[0]]
        axis = helper.get_node_attr_value(node, "axis")
        return len({tuple(np.delete(shapes[name], axis)) for name in node.input}) == 1

    kept = []
    session = runtime.session(runtime.exposing(model, names))
    for feed in feeds:
        with suppress(Exception):  # ONNX Runtime's errors share no other base class.
            values = zip(names, session.run(names, feed), strict=True)
            shapes = {name: value.shape for name, value in values}
            kept += [feed] * all(fits(node, shapes) for node in nodes)
    return kept


class Builder:
    """Grows a model step by step. It runs every step, to learn its shape and to drop bad ones."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.arrays = np.random.default_rng(seed)
        self.opset = self.random.choice(OPSETS)
        opsets = [helper.make_opsetid("", self.opset)]
        version = helper.find_min_ir_version_for(opsets)
        self.model = helper.make_model(
            onnx.GraphProto(name="g"), opset_imports=opsets, ir_version=version
        )
        self.graph = self.model.graph
        shape = [self.pick(1, 2, 3, 4, 4, 6) for _ in range(self.pick(2, 3, 3, 4, 4))]
        symbolic = self.pick(0, 0.25, 0.25, 0.7)
        dims = [f"n{axis}" if self.chance(symbolic) else size for axis, size in enumerate(shape)]
        self.graph.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, dims))
        self.shapes = {"x": shape}

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def floats(self, shape):
        """Multiples of 1/8, whose sums do not depend on their order."""
        return np.asarray(self.arrays.integers(-24, 25, shape) / 8, np.float32)

    def constant(self, value, dtype=None):
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def ints(self, *values):
        return self.constant(values, np.int64)

    def add(self, op_type, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.graph.node)}_{i}" for i in range(outputs)]
        self.graph.node.append(helper.make_node(op_type, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def with_axes(self, op_type, x, axes, since, **attributes):
        if self.opset >= since:
            return self.add(op_type, x, self.ints(*axes), **attributes)
        return self.add(op_type, x, axes=axes, **attributes)

    def rank(self, x):
        return len(self.shapes[x])

    def axis(self, x):
        return self.random.randrange(-self.rank(x), self.rank(x))

    def extent(self, x, axis):
        if self.chance(0.05):
            wide = self.add("Add", self.extent(x, axis), self.ints(self.pick(0, 2**32)))
            narrow = self.add("Cast", wide, to=onnx.TensorProto.INT32)
            return self.add("Cast", narrow, to=onnx.TensorProto.INT64)
        if self.chance(0.5):
            return self.add("Gather", self.add("Shape", x), self.ints(axis))
        size = self.add("Gather", self.add("Shape", x), self.constant(axis, np.int64))
        return self.with_axes("Unsqueeze", size, [0], 13)

    def transpose(self, x):
        return self.add("Transpose", x, perm=self.random.sample(range(self.rank(x)), self.rank(x)))

    def reshape(self, x):
        sizes = [self.extent(x, axis) for axis in range(self.rank(x))]
        at = self.random.randrange(self.rank(x))
        if self.chance(0.5) and at > 0:
            sizes[at - 1 : at + 1] = [self.add("Mul", sizes[at - 1], sizes[at])]
        elif self.chance(0.7):
            two = self.ints(2)
            sizes[at : at + 1] = self.random.sample([two, self.add("Div", sizes[at], two)], 2)
        else:
            self.random.shuffle(sizes)
        if self.chance(0.4):
            sizes[self.random.randrange(len(sizes))] = self.ints(self.pick(-1, -1, 0))
        literally = {"allowzero": 1} if self.opset >= 14 and self.chance(0.4) else {}
        return self.add("Reshape", x, self.add("Concat", *sizes, axis=0), **literally)

    def view(self, x):
        op_type = self.pick("Flatten", "Unsqueeze", "Squeeze")
        if op_type == "Flatten":
            return self.add(op_type, x, axis=self.axis(x))
        if op_type == "Squeeze" and self.chance(0.3):
            return self.add("Flatten", self.add(op_type, x), axis=0)
        return self.with_axes(op_type, x, [self.axis(x)], 13)

    def slice(self, x):
        axis = self.axis(x)
        half = self.add("Div", self.extent(x, axis), self.ints(2))
        start = self.pick(half, *(self.ints(each) for each in (0, 0, 1, -1, -2)))
        end = self.pick(half, *(self.ints(each) for each in (1, 2, 5, -1, OPEN_END, -OPEN_END)))
        return self.add("Slice", x, start, end, self.ints(axis), self.ints(self.pick(1, 1, 2, -1)))

    def concat(self, x):
        return self.add("Concat", x, self.other(x), axis=self.axis(x))

    def split(self, x):
        axis, count = self.axis(x), {"num_outputs": 2} if self.opset >= 18 else {}
        first, second = self.add("Split", x, axis=axis, outputs=2, **count)
        return self.add("Concat", self.add("Neg", second), first, axis=self.pick(axis, 0))

    def gather(self, x):
        indices = self.constant(self.pick(0, -1, [0], [1, 0], [[0, -1]]), np.int64)
        return self.add("Gather", x, indices, axis=self.axis(x))

    def pad(self, x):
        pads = self.ints(*(self.pick(0, 0, 0, 0, 1, 2, -1) for _ in range(2 * self.rank(x))))
        if self.chance(0.2):
            return self.add("Pad", x, pads, mode="edge")
        return self.add("Pad", x, pads, self.constant(self.pick(0, 0, 1.5), np.float32))

    def expand(self, x):
        if self.chance(0.3):
            return self.add("Tile", x, self.ints(*(self.pick(1, 1, 2) for _ in self.shapes[x])))
        if self.chance(0.5):
            return self.add("Expand", x, self.add("Shape", self.other(x)))
        return self.add("Expand", x, self.ints(*(self.pick(1, 1, 3) for _ in self.shapes[x])))

    def other(self, x):
        """An earlier value, of the same rank."""
        return self.pick(*(name for name in self.shapes if self.rank(name) == self.rank(x)))

    def broadcast(self, x):
        shape = [self.pick(size, 1) for size in self.shapes[x]]
        return self.constant(self.floats(shape[self.random.randint(0, len(shape)) :]))

    def unary(self, x):
        if self.chance(0.2):
            return self.add("Clip", x, self.constant(-1, np.float32), self.constant(2, np.float32))
        return self.add(self.pick("Relu", "Neg", "Abs", "Floor", "Identity", "Softsign"), x)

    def binary(self, x):
        other = self.other(x) if self.chance(0.5) else self.broadcast(x)
        op_type = self.pick("Add", "Sub", "Mul", "Max", "Sum", "Where", "PRelu")
        if op_type == "PRelu":
            return self.add(op_type, x, self.broadcast(x))
        if op_type == "Where":
            return self.add(op_type, self.add("Less", x, other), x, self.broadcast(x))
        return self.add(op_type, *self.random.sample([x, other], 2))

    def reduce(self, x):
        op_type = self.pick(
            "ReduceSum", "ReduceMax", "ReduceMin", "ReduceMean", "ReduceL2", "ArgMax"
        )
        if op_type == "ArgMax":
            position = self.add(op_type, x, axis=self.axis(x), keepdims=self.pick(0, 1))
            return self.add("Cast", position, to=onnx.TensorProto.FLOAT)
        since = 13 if op_type == "ReduceSum" else 18
        return self.with_axes(op_type, x, [self.axis(x)], since, keepdims=self.pick(0, 1))

    def matmul(self, x):
        width = self.pick(2, 3, 4)
        if self.chance(0.3):
            return self.add("MatMul", x, self.other(x))
        product = self.add("MatMul", x, self.constant(self.floats((self.shapes[x][-1], width))))
        return self.add("Add", self.constant(self.floats(width)), product)

    def blocks(self, x):
        if self.chance(0.5):
            return self.add("DepthToSpace", x, blocksize=2, mode=self.pick("DCR", "CRD"))
        return self.add("SpaceToDepth", x, blocksize=2)

    def resize(self, x):
        scales = [1, 1, *(self.pick(1, 2) for _ in self.shapes[x][2:])]
        return self.add("Resize", x, *(self.constant(each, np.float32) for each in ([], scales)))

    def window(self, x, op_type, weights=lambda kernel: []):
        kernel = [self.pick(1, 2, 3) for _ in self.shapes[x][2:]]
        attributes = {"kernel_shape": kernel, "strides": [self.pick(1, 1, 2, 4) for _ in kernel]}
        if self.chance(0.5):
            attributes["auto_pad"] = self.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        else:
            attributes["pads"] = [self.random.randrange(size) for size in kernel * 2]
        return self.add(op_type, x, *weights(kernel), **attributes)

    def conv(self, x):
        op_type, channels = self.pick("Conv", "Conv", "ConvTranspose"), self.shapes[x][1]
        front = (4, channels) if op_type == "Conv" else (channels, 2)
        return self.window(x, op_type, lambda k: [self.constant(self.floats((*front, *k)))])

    def pool(self, x):
        if self.chance(0.3):
            return self.add(self.pick("GlobalMaxPool", "GlobalAveragePool"), x)
        return self.window(x, self.pick("MaxPool", "MaxPool", "AveragePool"))

    def retyped(self, x):
        """Movement on another element type."""
        to = getattr(onnx.TensorProto, self.pick(*RARE_TYPES.split()))
        cast = self.add("Cast", self.add("Abs", x), to=to)
        self.shapes[cast] = self.shapes[x]
        try:
            moved = self.pick(self.transpose, self.view, self.slice, self.gather, self.blocks)(cast)
        finally:
            del self.shapes[cast]
        return self.add("Cast", moved, to=onnx.TensorProto.FLOAT)

    def quantized(self, x):
        """A round trip through codes."""
        rare = (np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint4)
        codes = self.pick(np.int8, np.uint8, *rare * (self.opset >= 21))
        axis = {"axis": self.axis(x)} if self.opset >= 13 and self.chance(0.25) else {}
        shape = [self.shapes[x][each] for each in axis.values()]
        scale = self.constant(self.arrays.choice([1 / 64, 0.125, 0.125, 0.5], shape), np.float32)
        zero = self.constant(self.arrays.choice([0, 0, 5, 100], shape).astype(codes))
        result = self.add("QuantizeLinear", x, scale, zero, **axis)
        return self.add("DequantizeLinear", result, scale, zero, **axis)

    def feed(self, resize=lambda size: size):
        """`resize` gives each open dimension its size, from that of the example."""
        dims = self.graph.input[0].type.tensor_type.shape.dim
        sizes = zip(self.shapes["x"], dims, strict=True)
        return {"x": self.floats([resize(size) if dim.dim_param else size for size, dim in sizes])}

    def feeds(self):
        """The example, larger ones, and ones with sizes of 0 and 1."""
        resizes = (
            *(lambda size, by=by: size + by for by in (0, 2, -1)),
            *(lambda size, to=to: to for to in (0, 1)),
            *[lambda size: self.pick(0, 0, 1, size, size)] * 6,
        )
        feeds = {feed["x"].shape: feed for feed in map(self.feed, resizes)}
        return list(feeds.values())

    def attempt(self, step, x):
        """Returns the step's result, or `x` if the step does not apply to it."""
        count = len(self.graph.node)
        try:
            result = step(x)
            (value,) = runtime.values(self.model, [result], self.feed())
            if value.ndim > 0 and 0 < value.size <= MOST_ELEMENTS:
                self.shapes[result] = list(value.shape)
                return result
        except Exception:  # ONNX Runtime's errors share no other base class.
            pass
        del self.graph.node[count:]
        return x

    def steps(self):
        return (
            *(self.transpose, self.reshape, self.view, self.slice, self.concat, self.split),
            *(self.gather, self.pad, self.expand, self.blocks, self.resize, self.retyped),
            *(self.unary, self.binary, self.reduce, self.matmul, self.conv, self.pool),
            self.quantized,
        )

    def there_and_back(self, x):
        """Movement that cancels."""
        order = self.random.sample(range(self.rank(x)), self.rank(x))
        moved = self.add("Transpose", x, perm=order)
        return self.add("Transpose", moved, perm=np.argsort(order).tolist())

    def build_pair(self, index):
        """Pair number `index` of all pairs of steps, with movement that cancels between them."""
        steps = self.steps()
        first, second = (steps[i % len(steps)] for i in divmod(index, len(steps)))
        around = self.pick(self.quantized, self.transpose)
        x = "x"
        for step in (around, first, self.there_and_back, second, around):
            # A step draws its attributes, which need not fit.
            x = next((y for _ in range(3) if (y := self.attempt(step, x)) != x), x)
        return self.finish(x)

    def build(self):
        common = (self.transpose, self.transpose, self.reshape, self.binary, self.quantized)
        steps = (*self.steps(), *common * 2, self.slice)
        x = self.attempt(self.transpose, "x")
        for _ in range(self.random.randint(3, 12)):
            x = self.attempt(self.pick(*steps), x if self.chance(0.9) else self.pick(*self.shapes))
        if self.chance(0.2):
            softmax = self.add(self.pick("Softmax", "LogSoftmax"), x, axis=self.axis(x))
            self.shapes[softmax] = self.shapes[x]
            x = self.attempt(self.transpose, softmax)
        return self.finish(x, self.pick(x, x, *self.shapes))

    def finish(self, *outputs):
        for name in dict.fromkeys(outputs):
            dims = [None] * self.rank(name)
            self.graph.output.append(
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, dims)
            )
        return self.model
