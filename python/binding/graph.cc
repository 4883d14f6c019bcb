// tautomer::Graph, for integrations whose graph is not an FX graph.
#include "tautomer/graph.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "attributes.h"
#include "binding.h"
#include "ir/status.h"
#include "tautomer/text.h"

namespace tautomer::python {
namespace {

using internal::Invalid;
using nb::literals::operator""_a;
using Indices = std::vector<uint32_t>;

Indices ToIndices(absl::Span<const ValueId> ids) {
  Indices indices;
  for (ValueId id : ids) indices.push_back(Index(id));
  return indices;
}

const Value& ValueAt(const Graph& graph, uint32_t index) {
  if (index >= graph.values().size()) throw Error(Invalid("the graph has no value ", index));
  return graph.values()[index];
}

// A number, or a number times the symbols with those indices.
using Extent = std::variant<int64_t, std::pair<int64_t, std::vector<uint16_t>>>;

Type MakeType(const std::string& dtype, const std::vector<Extent>& extents, int32_t encoding) {
  const std::optional<DType> parsed = ParseDType(dtype);
  if (!parsed) throw Error(Invalid("unknown element type '", dtype, "'"));
  Shape shape;
  for (const Extent& extent : extents) {
    const auto [factor, symbols] = extent.index() == 0
                                       ? std::pair(std::get<0>(extent), std::vector<uint16_t>())
                                       : std::get<1>(extent);
    std::optional<Dim> product = factor;
    for (uint16_t id : symbols) product = product ? product->Times(Dim(SymbolId{id})) : product;
    if (!product) throw Error(Invalid("an extent has too many symbols"));
    shape.push_back(*product);
  }
  return {*parsed, shape, encoding};
}

std::vector<Extent> ExtentsOf(const Type& type) {
  std::vector<Extent> extents;
  for (const Dim& dim : type.shape) {
    std::vector<uint16_t> symbols;
    for (SymbolId id : dim.symbols()) symbols.push_back(static_cast<uint16_t>(id));
    extents.push_back(dim.is_static() ? Extent(dim.factor()) : std::pair(dim.factor(), symbols));
  }
  return extents;
}

Indices AddNode(Graph& graph, std::string op, const Indices& operands,
                const std::vector<std::pair<std::string, Type>>& results, Attributes attributes,
                bool effect, int64_t origin, std::string spelling, Attributes notes) {
  Node node{.op = std::move(op),
            .attributes = std::move(attributes),
            .effect = effect,
            .origin = origin,
            .spelling = std::move(spelling),
            .notes = std::move(notes)};
  for (uint32_t operand : operands) node.operands.push_back(ValueId{operand});
  std::vector<Value> values;
  values.reserve(results.size());
  for (const auto& [name, type] : results) values.push_back({.name = name, .type = type});
  return ToIndices(Unwrap(graph.AddNode(std::move(node), std::move(values))));
}

void BindParts(nb::module_& module) {
  nb::class_<Type>(module, "Type")
      .def(nb::new_(&MakeType), "dtype"_a, "shape"_a, "encoding"_a = 0)
      .def_prop_ro("dtype", [](const Type& type) { return std::string(ToString(type.dtype)); })
      .def_prop_ro("shape", &ExtentsOf)
      .def_ro("encoding", &Type::encoding);

  nb::class_<Value>(module, "Value")
      .def_ro("name", &Value::name)
      .def_ro("type", &Value::type)
      .def_ro("producer", &Value::producer)
      .def_prop_ro("is_constant", [](const Value& value) { return value.data != nullptr; })
      .def("data", [](const Value& value) { return LoadBytes(value.name, value.data); });

  nb::class_<Node>(module, "Node")
      .def_ro("op", &Node::op)
      .def_prop_ro("operands", [](const Node& node) { return ToIndices(node.operands); })
      .def_prop_ro("results", [](const Node& node) { return ToIndices(node.results); })
      .def_ro("attributes", &Node::attributes)
      .def_ro("origin", &Node::origin)
      .def_ro("notes", &Node::notes);
}

}  // namespace

absl::StatusOr<Tensor> BorrowTensor(Type type, Buffer buffer) {
  const absl::Span bytes(static_cast<const std::byte*>(buffer.data()), buffer.nbytes());
  return Tensor::Borrow(std::move(type), bytes, std::make_shared<Buffer>(std::move(buffer)));
}

nb::bytearray LoadBytes(const std::string& name, const std::shared_ptr<const TensorLoader>& data) {
  if (!data) throw Error(Invalid("'", name, "' is not a constant"));
  const Tensor tensor = [&] {
    const nb::gil_scoped_release unlocked;
    return Unwrap((*data)());
  }();
  return nb::bytearray(tensor.bytes().data(), tensor.bytes().size());
}

void BindGraph(nb::module_& module) {
  BindParts(module);
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def(
          "__str__", [](const Graph& graph) { return Unwrap(PrintGraph(graph)); }, WithoutGil())
      .def_prop_rw(
          "inside_backend",
          [](const Graph& graph) { return graph.stage() == Stage::kInsideBackend; },
          [](Graph& graph, bool inside) {
            graph.set_stage(inside ? Stage::kInsideBackend : Stage::kBeforeBackend);
          })
      .def(
          "add_symbol",
          [](Graph& graph, int64_t example) {
            const size_t index = graph.symbols().size();
            Unwrap(graph.AddSymbol({absl::StrCat("s", index), example}));
            return index;
          },
          "example"_a)
      .def(
          "set_typical_size",
          [](Graph& graph, const std::string& name, int64_t size, bool must_exist) {
            const absl::Status status = graph.SetTypicalSize(name, size);
            if (must_exist || !absl::IsNotFound(status)) Check(status);
          },
          "name"_a, "size"_a, "must_exist"_a)
      .def(
          "add_input",
          [](Graph& graph, std::string name, Type type) {
            return Index(Unwrap(graph.AddInput(std::move(name), std::move(type))));
          },
          "name"_a, "type"_a)
      .def(
          "add_constant",
          [](Graph& graph, std::string name, Type type, Buffer data) {
            absl::StatusOr<Tensor> tensor = BorrowTensor(std::move(type), std::move(data));
            Check(internal::At(name, tensor.status()));
            return Index(Unwrap(graph.AddConstant(std::move(name), *std::move(tensor))));
          },
          "name"_a, "type"_a, "data"_a)
      .def("add_node", &AddNode, "op"_a, "operands"_a, "results"_a, "attributes"_a = Attributes(),
           nb::kw_only(), "effect"_a = false, "origin"_a = -1, "spelling"_a = "",
           "notes"_a = Attributes())
      .def(
          "add_output",
          [](Graph& graph, uint32_t value) { Check(graph.AddOutput(ValueId{value})); }, "value"_a)
      .def("value", &ValueAt, "index"_a, nb::rv_policy::copy)
      .def("nodes",
           [](const Graph& graph) {
             return std::vector(graph.nodes().begin(), graph.nodes().end());
           })
      .def("inputs", [](const Graph& graph) { return ToIndices(graph.inputs()); })
      .def("outputs", [](const Graph& graph) { return ToIndices(graph.outputs()); });
}

}  // namespace tautomer::python
