// ONNX models, serialized and as files.
#include "formats/onnx/onnx.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "binding.h"

namespace tautomer::python {

void BindOnnx(nb::module_& module) {
  namespace onnx = internal::onnx;
  using Words = std::map<std::string, std::string>;
  nb::class_<ReadOptions>(module, "ReadOptions")
      .def(nb::new_([](const std::map<std::string, Ints>& input_shapes, bool exact,
                       const Words& inputs_as, const Words& outputs_as) {
        return ReadOptions{.input_shapes = input_shapes,
                           .exact = exact,
                           .inputs_as = inputs_as,
                           .outputs_as = outputs_as};
      }));
  module.def("parse_onnx", [](const nb::bytes& model, const ReadOptions& options) {
    const absl::string_view bytes(model.c_str(), model.size());
    const nb::gil_scoped_release unlocked;
    return Unwrap(onnx::Parse(bytes, options));
  });
  module.def("serialize_onnx", [](const Graph& graph) {
    const std::string bytes = Unwrap(onnx::Serialize(graph));
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("read_onnx", [](const std::string& path, const ReadOptions& options) {
    const nb::gil_scoped_release unlocked;
    return Unwrap(onnx::Read(path, options));
  });
  module.def("write_onnx", [](const Graph& graph, const std::string& path) {
    const nb::gil_scoped_release unlocked;
    Check(onnx::Write(graph, path));
  });
}

}  // namespace tautomer::python
