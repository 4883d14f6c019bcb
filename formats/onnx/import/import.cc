#include "formats/onnx/import/import.h"

#include <utility>

#include "formats/onnx/import/held.h"
#include "formats/onnx/import/importer.h"
#include "formats/onnx/import/order.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

// Published models settle in two or three.
constexpr int kMaxLearningPasses = 6;
constexpr int kMaxLoopGuesses = 8;

absl::StatusOr<Survey> SurveyOf(const Model& model) {
  Survey survey = {.live = std::vector<bool>(model.nodes.size())};
  for (const Scope& scope : model.scopes) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> order, ExecutionOrder(model, scope));
    absl::flat_hash_set<absl::string_view> needed;
    for (const Declaration& output : scope.outputs) needed.insert(output.name);
    for (auto index = order.rbegin(); index != order.rend(); ++index) {
      const Operation& node = model.nodes[*index];
      for (const std::string& name : node.outputs) {
        if (!name.empty() && needed.contains(name)) survey.live[*index] = true;
      }
      auto& names = survey.live[*index] ? needed : survey.read;
      names.insert(node.inputs.begin(), node.inputs.end());
      names.insert(node.captures.begin(), node.captures.end());
    }
    survey.read.insert(needed.begin(), needed.end());
    survey.orders.push_back(order);
  }
  survey.read.erase("");
  survey.held = ShapeBoundAttention(model);
  return survey;
}

// Passes go on until one learns nothing, so that all its extents are in the same terms.
absl::StatusOr<Imported> ImportInPasses(const Model& model, const Survey& survey, bool trusting,
                                        int learning_passes) {
  Lessons lessons;
  for (int pass = 0, guesses = 0;; ++pass) {
    lessons.learning = pass < learning_passes;
    const auto [facts, changing] = std::pair(lessons.facts, lessons.changing);
    Importer importer(model, survey, lessons, trusting);
    const absl::Status status = importer.AddAll();
    if (lessons.changing != changing) {
      // All that was learned may rest on the shape that a loop does not keep.
      lessons = {.changing = std::move(lessons.changing),
                 .all_change = ++guesses == kMaxLoopGuesses};
      pass = -1;
      continue;
    }
    RETURN_IF_ERROR(status);
    const auto is_old = [&old = facts](const auto& entry) {
      const auto found = old.find(entry.first);
      return entry.second == (found == old.end() ? SizeFacts() : found->second);
    };
    const bool refactored = lessons.algebra.TakeRefactored();
    if (!lessons.learning || (!refactored && std::ranges::all_of(lessons.facts, is_old))) {
      return std::move(importer).Finish();
    }
  }
}

}  // namespace

absl::StatusOr<Imported> Import(const Model& model) {
  ASSIGN_OR_RETURN(const Survey survey, SurveyOf(model));
  absl::StatusOr<Imported> imported = ImportInPasses(model, survey, true, kMaxLearningPasses);
  if (!imported.ok() && !model.main().value_info.empty()) {
    imported = ImportInPasses(model, survey, false, kMaxLearningPasses);
  }
  // Sizes that contradict each other are the runtime's to report, unless they are all numbers.
  return imported.ok() ? std::move(imported) : ImportInPasses(model, survey, false, 0);
}

}  // namespace tautomer::internal::onnx
