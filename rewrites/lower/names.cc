#include "rewrites/lower/names.h"

#include "absl/strings/str_cat.h"

namespace tautomer::internal {

Names::Names(const Rewriter& rewriter, const Lifted& lifted, const Graph& ancestor)
    : graph_(lifted.graph), ancestor_(ancestor), taken_(graph_.values().size()) {
  std::vector<bool> is_output(graph_.values().size());
  for (ValueId output : graph_.outputs()) is_output[Index(output)] = true;
  for (uint32_t i = 0; i < graph_.values().size(); ++i) {
    if (!graph_.values()[i].producer || is_output[i]) continue;
    by_class_[rewriter.Find(lifted.values[i])].push_back(ValueId{i});
  }
}

const std::string& Names::Take(ValueId value) {
  taken_[Index(value)] = true;
  return graph_.value(value).name;
}

std::optional<ValueId> Names::Namesake(ClassId id, const Shape& shape, absl::string_view op) const {
  const auto found = by_class_.find(id);
  if (found == by_class_.end()) return std::nullopt;
  for (ValueId value : found->second) {
    if (IsFree(value) && graph_.type(value).shape == shape && graph_.producer(value)->op == op) {
      return value;
    }
  }
  return std::nullopt;
}

std::string Names::Fresh(absl::string_view stem) {
  int& counter = counters_[stem];
  while (true) {
    std::string name = absl::StrCat(stem, "_", ++counter);
    if (!graph_.FindValue(name) && !ancestor_.FindValue(name) && made_.insert(name).second)
      return name;
  }
}

}  // namespace tautomer::internal
