// The ATen program of formats/aten, which the FX bridge fills in and reads back.
#include "formats/aten/aten.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "attributes.h"
#include "binding.h"
#include "formats/aten/program.h"
#include "ir/status.h"
#include "tautomer/optimize.h"

namespace tautomer::python {
namespace {

namespace aten = internal::aten;
using nb::literals::operator""_a;
using MayWrite = std::function<bool(const std::string&, DType, bool)>;

// Remembers Python's answers, so that the optimizer seldom has to wait for the GIL. Python cannot
// raise through the library, so an exception counts as a no and is printed.
class CachedMayWrite {
 public:
  explicit CachedMayWrite(MayWrite ask) : ask_(std::move(ask)) {}

  bool operator()(absl::string_view target, DType operand, bool by_default) {
    std::tuple question(std::string(target), operand, by_default);
    {
      const std::lock_guard lock(mutex_);
      if (auto known = answers_.find(question); known != answers_.end()) return known->second;
    }
    bool answer = false;
    try {
      answer = std::apply(ask_, question);
    } catch (nb::python_error& error) {
      const nb::gil_scoped_acquire locked;
      if (error.matches(PyExc_KeyboardInterrupt)) {
        PyErr_SetInterrupt();  // For the search to find.
        return false;
      }
      error.discard_as_unraisable("tautomer");
    }
    const std::lock_guard lock(mutex_);
    return answers_[std::move(question)] = answer;
  }

 private:
  MayWrite ask_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, DType, bool>, bool> answers_;
};

aten::Input MakeInput(aten::Value value, aten::Input::Role role,
                      std::optional<std::function<Buffer()>> load, std::string storage) {
  aten::Input input{.value = std::move(value), .role = role, .storage = std::move(storage)};
  if (!load) return input;
  Type type{input.value.dtype};
  for (const aten::Size& size : input.value.sizes) type.shape.push_back(size.value);
  input.data = std::make_shared<TensorLoader>(
      [type, load = *std::move(load), name = input.value.name]() -> absl::StatusOr<Tensor> {
        try {
          return BorrowTensor(type, load());
        } catch (const std::exception& error) {
          return internal::Invalid(name, ": cannot read the constant: ", error.what());
        }
      });
  return input;
}

Graph ImportAten(aten::Program program, MayWrite may_write, const Options& given) {
  auto cached = std::make_shared<CachedMayWrite>(std::move(may_write));
  aten::ImportOptions options{.may_write = [cached](auto... asked) { return (*cached)(asked...); },
                              .axis_signatures = given.profile.axis_signatures()};
  return Unwrap(aten::Import(std::move(program), std::move(options)));
}

void BindAtenEnums(nb::module_& module) {
  nb::enum_<DType> dtype(module, "DType");
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    const auto value = static_cast<DType>(i);
    dtype.value(std::string(ToString(value)).c_str(), value);
  }
  nb::enum_<aten::Value::Kind>(module, "AtenValueKind")
      .value("TENSOR", aten::Value::Kind::kTensor)
      .value("SYM_INT", aten::Value::Kind::kSymInt)
      .value("OTHER", aten::Value::Kind::kOther);
  nb::enum_<aten::MemoryFormat>(module, "AtenMemoryFormat")
      .value("contiguous_format", aten::MemoryFormat::kContiguous)
      .value("channels_last", aten::MemoryFormat::kChannelsLast)
      .value("channels_last_3d", aten::MemoryFormat::kChannelsLast3d)
      .value("preserve_format", aten::MemoryFormat::kPreserve);
  nb::enum_<aten::Argument::Kind>(module, "AtenArgumentKind")
      .value("NONE", aten::Argument::Kind::kNone)
      .value("BOOL", aten::Argument::Kind::kBool)
      .value("INT", aten::Argument::Kind::kInt)
      .value("FLOAT", aten::Argument::Kind::kFloat)
      .value("STRING", aten::Argument::Kind::kString)
      .value("DTYPE", aten::Argument::Kind::kDType)
      .value("MEMORY_FORMAT", aten::Argument::Kind::kMemoryFormat)
      .value("VALUE", aten::Argument::Kind::kValue)
      .value("LIST", aten::Argument::Kind::kList)
      .value("FOREIGN", aten::Argument::Kind::kForeign);
  nb::enum_<aten::Effects>(module, "AtenEffects")
      .value("FROM_TARGET", aten::Effects::kFromTarget)
      .value("NONE", aten::Effects::kNone)
      .value("ORDERED", aten::Effects::kOrdered)
      .value("MUTATES", aten::Effects::kMutates);
  nb::enum_<aten::Input::Role>(module, "AtenRole")
      .value("ARGUMENT", aten::Input::Role::kArgument)
      .value("BUFFER", aten::Input::Role::kBuffer)
      .value("WEIGHT", aten::Input::Role::kWeight);
  nb::enum_<aten::Dialect>(module, "AtenDialect")
      .value("ATEN", aten::Dialect::kAten)
      .value("CORE", aten::Dialect::kCore)
      .value("EDGE", aten::Dialect::kEdge);
}

void BindAtenValues(nb::module_& module) {
  using Sizes = std::vector<aten::Size>;
  nb::class_<aten::Size>(module, "AtenSize")
      .def(nb::init<int64_t, std::string>(), "value"_a, "expression"_a = "")
      .def_ro("value", &aten::Size::value)
      .def_ro("expression", &aten::Size::expression);
  nb::class_<aten::Value>(module, "AtenValue")
      .def(nb::init<std::string, aten::Value::Kind, DType, Sizes, Sizes, aten::Size>(), "name"_a,
           "kind"_a, "dtype"_a = DType::kUnknown, "sizes"_a = Sizes(), "strides"_a = Sizes(),
           "storage_offset"_a = aten::Size())
      .def_ro("name", &aten::Value::name)
      .def_ro("kind", &aten::Value::kind)
      .def_ro("dtype", &aten::Value::dtype)
      .def_ro("sizes", &aten::Value::sizes)
      .def_ro("strides", &aten::Value::strides)
      .def_ro("storage_offset", &aten::Value::storage_offset)
      .def_rw("encoding", &aten::Value::encoding)
      .def("has_layout_of", [](const aten::Value& a, const aten::Value& b) {
        return std::tie(a.kind, a.dtype, a.sizes, a.strides, a.storage_offset) ==
               std::tie(b.kind, b.dtype, b.sizes, b.strides, b.storage_offset);
      });
  nb::class_<aten::Input>(module, "AtenInput")
      .def(nb::new_(&MakeInput), "value"_a, "role"_a, "load"_a = nb::none(), "storage"_a = "")
      .def_ro("value", &aten::Input::value)
      .def_ro("origin", &aten::Input::origin)
      .def("data",
           [](const aten::Input& input) { return LoadBytes(input.value.name, input.data); });
}

void BindAtenNodes(nb::module_& module) {
  using Arguments = std::vector<aten::Argument>;
  nb::class_<aten::Argument>(module, "AtenArgument")
      .def(nb::init<aten::Argument::Kind, int64_t, double, std::string, Arguments>(), "kind"_a,
           "integer"_a = 0, "real"_a = 0.0, "text"_a = "", "items"_a = Arguments())
      .def_ro("kind", &aten::Argument::kind)
      .def_ro("integer", &aten::Argument::integer)
      .def_ro("real", &aten::Argument::real)
      .def_ro("text", &aten::Argument::text)
      .def_ro("items", &aten::Argument::items);
  nb::class_<aten::NamedArgument>(module, "AtenNamedArgument")
      .def(nb::init<std::string, aten::Argument, bool>(), "name"_a, "argument"_a, "keyword"_a)
      .def_ro("name", &aten::NamedArgument::name)
      .def_ro("argument", &aten::NamedArgument::argument)
      .def_ro("keyword", &aten::NamedArgument::keyword);
  nb::class_<aten::Node>(module, "AtenNode")
      .def(nb::init<std::string, std::string, std::vector<aten::NamedArgument>,
                    std::vector<aten::Value>, aten::Effects, Attributes, Attributes, bool,
                    std::string>(),
           "name"_a, "target"_a, "arguments"_a, "results"_a, "effects"_a, "attributes"_a, "notes"_a,
           "opaque"_a, "module"_a)
      .def_ro("name", &aten::Node::name)
      .def_ro("target", &aten::Node::target)
      .def_ro("arguments", &aten::Node::arguments)
      .def_ro("results", &aten::Node::results)
      .def_ro("notes", &aten::Node::notes)
      .def_ro("origin", &aten::Node::origin)
      .def_ro("unchanged", &aten::Node::unchanged);
  nb::class_<aten::Program>(module, "AtenProgram")
      .def(nb::init<aten::Dialect, std::vector<aten::Input>, std::vector<aten::Node>, Arguments,
                    bool, bool>(),
           "dialect"_a, "inputs"_a, "nodes"_a, "outputs"_a, "nested"_a, "mutates_arguments"_a)
      .def_ro("inputs", &aten::Program::inputs)
      .def_ro("nodes", &aten::Program::nodes)
      .def_rw("takes_constants", &aten::Program::takes_constants)
      .def_ro("outputs", &aten::Program::outputs);
}

}  // namespace

void BindAten(nb::module_& module) {
  BindAtenEnums(module);
  BindAtenValues(module);
  BindAtenNodes(module);
  module.def("import_aten", &ImportAten, "program"_a, "may_write"_a, "options"_a, WithoutGil());
  module.def(
      "export_aten", [](const Graph& graph) { return Unwrap(aten::Export(graph)); }, "graph"_a,
      WithoutGil());
}

}  // namespace tautomer::python
