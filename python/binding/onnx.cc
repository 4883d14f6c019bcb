// ONNX models, serialized and as files.
#include "formats/onnx/onnx.h"

#include <nanobind/stl/string.h>

#include <string>

#include "binding.h"

namespace tautomer::python {

void BindOnnx(nb::module_& module) {
  namespace onnx = internal::onnx;
  module.def("parse_onnx", [](const nb::bytes& model, bool exact) {
    const absl::string_view bytes(model.c_str(), model.size());
    const nb::gil_scoped_release unlocked;
    return Unwrap(onnx::Parse(bytes, {.exact = exact}));
  });
  module.def("serialize_onnx", [](const Graph& graph) {
    const std::string bytes = Unwrap(onnx::Serialize(graph));
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("read_onnx", [](const std::string& path, bool exact) {
    const nb::gil_scoped_release unlocked;
    return Unwrap(onnx::Read(path, {.exact = exact}));
  });
  module.def("write_onnx", [](const Graph& graph, const std::string& path) {
    const nb::gil_scoped_release unlocked;
    Check(onnx::Write(graph, path));
  });
}

}  // namespace tautomer::python
