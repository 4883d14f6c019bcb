// The reference interpreter, so that tests can hold it against PyTorch.
#include <nanobind/stl/vector.h>

#include <vector>

#include "binding.h"
#include "ir/interpreter/execute.h"

namespace tautomer::python {

void BindInterpreter(nb::module_& module) {
  module.def("interpret", [](const Graph& graph) {
    const internal::Execution execution = Unwrap(internal::Execute(graph, {}));
    std::vector<nb::bytearray> outputs;
    outputs.reserve(execution.outputs.size());
    for (const Tensor& output : execution.outputs) {
      outputs.emplace_back(output.bytes().data(), output.bytes().size());
    }
    return outputs;
  });
}

}  // namespace tautomer::python
