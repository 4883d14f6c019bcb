// Profiles, options and the call of the optimizer.
#include "tautomer/optimize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "backends/built_in.h"
#include "binding.h"
#include "cost/lowering.h"
#include "formats/aten/spelling.h"
#include "formats/onnx/onnx.h"
#include "tautomer/explain.h"
#include "tautomer/profile.h"
#include "tautomer/report_json.h"

namespace tautomer::python {
namespace {

Options MakeOptions(const std::string& backend, std::optional<double> time_limit,
                    std::optional<int> max_layouts, bool allow_lossy, bool exact,
                    const std::vector<std::string>& rules) {
  Options options{
      .profile = Unwrap(Profile::Load(backend)), .allow_lossy = allow_lossy, .exact = exact};
  for (const std::string& path : rules) options.rule_files.push_back(Unwrap(RuleFile::Load(path)));
  if (time_limit) options.time_limit = absl::Seconds(*time_limit);
  if (max_layouts) options.max_layouts = *max_layouts;
  return options;
}

Options WithoutTargets(Options options, const std::vector<std::string>& targets) {
  auto backend = std::make_shared<internal::Backend>(options.profile.backend());
  for (const std::string& target : targets) {
    for (const char* space : {"aten.", "quantized_decomposed."}) {
      const auto* known = internal::aten::FindSpelling(space + target);
      if (known == nullptr) continue;
      std::erase_if(backend->kernels[known->op],
                    [](const auto& row) { return row.forbidden.empty(); });
    }
  }
  options.profile = Profile(std::move(backend));
  return options;
}

// Raises what a signal's handler does, such as KeyboardInterrupt.
Optimized OptimizeUntilSignal(const Graph& graph, Options options) {
  std::optional<nb::python_error> raised;
  options.interrupted = [&] {
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) raised.emplace();
    return raised.has_value();
  };
  absl::StatusOr<Optimized> optimized = [&] {
    const nb::gil_scoped_release unlocked;
    return Optimize(graph, options);
  }();
  if (raised) throw *std::move(raised);
  return Unwrap(std::move(optimized));
}

}  // namespace

void BindOptimize(nb::module_& module) {
  using nb::literals::operator""_a;
  module.def("backends", &Profile::BuiltInNames);
  module.def("profile_text", [](const std::string& name) {
    return std::optional<std::string>(internal::BuiltInProfileText(name));
  });
  nb::class_<Options>(module, "Options")
      .def(nb::new_(&MakeOptions), "backend"_a, "time_limit"_a.none(), "max_layouts"_a.none(),
           "allow_lossy"_a, "exact"_a, "rules"_a)
      .def("without", &WithoutTargets, "targets"_a)
      .def_prop_ro("lowering", [](const Options& options) {
        const internal::Backend& backend = options.profile.backend();
        return backend.lowering_is_certain ? backend.lowering->name : "";
      });
  module.def(
      "optimize",
      [](const Graph& graph, const Options& options) {
        Optimized optimized = OptimizeUntilSignal(graph, options);
        // A model's names need not be UTF-8.
        const std::string text = Explain(optimized.report);
        const std::optional<Census> census = internal::onnx::TakeCensus(optimized.graph);
        return nb::make_tuple(std::move(optimized.graph),
                              ToJson(optimized.report, nullptr, census ? &*census : nullptr),
                              nb::bytes(text.data(), text.size()));
      },
      "graph"_a, "options"_a);
}

}  // namespace tautomer::python
