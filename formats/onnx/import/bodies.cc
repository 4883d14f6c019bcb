// If, Loop and Scan. The nodes of their bodies join the one graph, behind steps that stand for the
// values from outside. So they are optimized like any others, and never merge across scopes.
#include <algorithm>
#include <functional>
#include <utility>

#include "formats/onnx/import/importer.h"
#include "formats/onnx/import/steps.h"
#include "formats/onnx/markers.h"
#include "ir/status.h"

namespace tautomer::internal::onnx {
namespace {

constexpr uint64_t kRankChanges = ~uint64_t{0};

// Loop and Scan both have inputs that the body's outputs replace after each trip.
struct Carried {
  // The first one's position among the inputs of node and body, and among the body's outputs.
  size_t input;
  size_t output;
  size_t count;
};

Carried CarriedBy(const Site& site) {
  if (site.op_type() == "Loop") return {2, 1, site.size() - 2};
  return {0, 0, site.size() - static_cast<size_t>(site.attributes().GetInt("num_scan_inputs"))};
}

// The axis along which a Scan goes through one of its inputs or outputs, of that rank.
absl::StatusOr<int64_t> ScanAxis(const Site& site, absl::string_view name, size_t index,
                                 size_t rank) {
  const absl::Span<const int64_t> axes = site.attributes().GetInts(name);
  return site.Axis(index < axes.size() ? axes[index] : 0, static_cast<int64_t>(rank));
}

// Forgets the extents that a body's own values decide.
Outline FromOutside(const Draft& draft, ValueId inner) {
  Outline outline = OutlineOf(draft[inner]);
  outline.sizes.reset();
  const auto is_visible = [&](SymbolId id) {
    return draft.CarrierOf(id, draft.scope()).has_value();
  };
  for (size_t axis = 0; outline.shape && axis < outline.shape->size(); ++axis) {
    std::optional<Dim>& extent = (*outline.shape)[axis];
    if (!std::ranges::all_of(draft.algebra().FreeSymbolsOf(*extent), is_visible)) extent.reset();
  }
  return outline;
}

// `outline` without the extents that `changing` has a bit for.
Outline Loosened(Outline outline, uint64_t changing) {
  outline.sizes.reset();
  if (changing == kRankChanges) outline.shape.reset();
  for (size_t axis = 0; outline.shape && axis < outline.shape->size(); ++axis) {
    if ((changing >> axis & 1) != 0) (*outline.shape)[axis].reset();
  }
  return outline;
}

uint64_t Differences(const Outline& a, const Outline& b) {
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size()) return kRankChanges;
  uint64_t bits = 0;
  for (size_t axis = 0; axis < a.shape->size(); ++axis) {
    if ((*a.shape)[axis] != (*b.shape)[axis]) bits |= uint64_t{1} << axis;
  }
  return bits;
}

}  // namespace

absl::Status Importer::AddControl(const Site& site) {
  if (const std::optional<int> branch = BranchTaken(site)) return Inline(site, *branch);
  const size_t first_step = draft_.steps().size();
  Node step{"onnx." + site.op_type(), site.Present(), site.attributes()};
  step.effect = true;
  std::vector<std::vector<ValueId>> results;
  for (int scope : site.node().bodies) {
    ASSIGN_OR_RETURN(results.emplace_back(), AddBody(site, scope));
    step.operands.insert(step.operands.end(), results.back().begin(), results.back().end());
  }
  const bool loops = site.op_type() != "If";
  if (loops && std::any_of(draft_.steps().begin() + first_step, draft_.steps().end(),
                           std::bind_front(IsStep, std::cref(draft_))))
    step.attributes.Set(kStepsAttribute, true);
  AddVerbatim(site, std::move(step),
              loops ? OutlineLoop(site, results[0]) : OutlineBranches(results));
  return absl::OkStatus();
}

std::optional<int> Importer::BranchTaken(const Site& site) const {
  const std::optional<Ints> condition = site.op_type() == "If" ? site.IntsAt(0) : std::nullopt;
  if (!condition || condition->size() != 1) return std::nullopt;
  const std::vector<int>& bodies = site.node().bodies;
  const bool first_is_then = model_.scopes[bodies[0]].attribute == "then_branch";
  return bodies[first_is_then == (condition->front() != 0) ? 0 : 1];
}

absl::Status Importer::Inline(const Site& site, int branch) {
  const size_t first = draft_.size();
  environments_.emplace_back();
  AddInitializers(model_.scopes[branch]);
  RETURN_IF_ERROR(AddNodes(branch));
  std::vector<ValueId> results;
  for (const Declaration& output : model_.scopes[branch].outputs)
    results.push_back(Read(output.name));
  environments_.pop_back();
  // They take the names of the node's outputs.
  for (ValueId result : results) {
    if (Index(result) >= first) draft_[result].name.clear();
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!site.node().outputs[i].empty()) Bind(site.node().outputs[i], results[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ValueId>> Importer::AddBody(const Site& site, int scope) {
  SizeAlgebra& algebra = lessons_.algebra;
  const int outer = draft_.scope();
  SizeFacts outer_facts = algebra.facts();
  algebra.facts().Merge(lessons_.facts[scope]);
  draft_.reshapes_by_scope()[scope] = draft_.reshapes();
  draft_.set_scope(scope);
  environments_.emplace_back();

  AddArguments(site, scope);
  AddInitializers(model_.scopes[scope]);
  RETURN_IF_ERROR(AddNodes(scope));
  std::vector<ValueId> results;
  for (const Declaration& output : model_.scopes[scope].outputs)
    results.push_back(Read(output.name));
  // A loop keeps a shape if the body, given that shape, gives it back.
  const Carried carried = site.op_type() == "If" ? Carried() : CarriedBy(site);
  for (size_t i = 0; i < carried.count && !lessons_.all_change; ++i) {
    const Fact& given = draft_[Read(model_.scopes[scope].inputs[carried.input + i].name)];
    Fact initial = site.fact(carried.input + i);
    draft_.Resolve(initial);
    const uint64_t differences =
        Differences(OutlineOf(initial), OutlineOf(draft_[results[carried.output + i]]));
    if (given.shape && differences != 0)
      lessons_.changing[{scope, carried.input + i}] |= differences;
  }

  environments_.pop_back();
  LeaveScope();
  draft_.set_scope(outer);
  algebra.facts() = std::move(outer_facts);
  return results;
}

void Importer::AddArguments(const Site& site, int scope) {
  const std::vector<Declaration>& inputs = model_.scopes[scope].inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Carried carried = CarriedBy(site);
    Node step = {
        std::string(kArgumentOp),
        {},
        {{std::string(kScopeAttribute), int64_t{scope}}, {"index", static_cast<int64_t>(i)}}};
    Outline outline = {inputs[i].dtype};
    if (i < carried.input) {
      // The number of the trip and the condition have the rank that the body declares.
      if (inputs[i].shape && inputs[i].shape->empty()) outline.shape.emplace();
    } else {
      step.operands = {site[i]};
      Fact outer = site.fact(i);
      draft_.Resolve(outer);
      const auto changing = lessons_.changing.find({scope, i});
      outline =
          Loosened(OutlineOf(outer), lessons_.all_change                   ? kRankChanges
                                     : changing == lessons_.changing.end() ? 0
                                                                           : changing->second);
    }
    if (i >= carried.input + carried.count && outline.shape) {
      const auto axis = ScanAxis(site, "scan_input_axes", i - carried.count, outline.shape->size());
      axis.ok() ? void(outline.shape->erase(outline.shape->begin() + *axis))
                : outline.shape.reset();
    }
    Fact fact = Complete(std::move(outline), nullptr, absl::StrCat("body ", scope, " ", i));
    Bind(inputs[i].name, draft_.AddStep(std::move(step), {std::move(fact)}));
  }
}

ValueId Importer::Capture(ValueId outer) {
  const auto [entry, is_new] = captures_.try_emplace({draft_.scope(), outer});
  if (!is_new) return entry->second;
  Fact fact = {
      .dtype = draft_[outer].dtype, .shape = draft_[outer].shape, .sizes = draft_[outer].sizes};
  draft_.Resolve(fact);
  const Attributes scopes = {{std::string(kScopeAttribute), int64_t{draft_.scope()}},
                             {"from", int64_t{draft_[outer].scope}}};
  return entry->second =
             draft_.AddStep({std::string(kCaptureOp), {outer}, scopes}, {std::move(fact)});
}

Outlines Importer::OutlineBranches(const std::vector<std::vector<ValueId>>& results) const {
  Outlines outlines;
  for (size_t i = 0; i < results[0].size(); ++i) {
    const Outline first = FromOutside(draft_, results[0][i]);
    outlines.push_back(Loosened(first, Differences(first, FromOutside(draft_, results[1][i]))));
  }
  return outlines;
}

Outlines Importer::OutlineLoop(const Site& site, const std::vector<ValueId>& results) {
  const Carried carried = CarriedBy(site);
  Outlines outlines;
  for (size_t i = 0; i < carried.count; ++i) {
    // There may be no trip at all.
    const Outline initial = OutlineOf(site.fact(carried.input + i));
    outlines.push_back(
        Loosened(initial, Differences(initial, FromOutside(draft_, results[carried.output + i]))));
  }
  // The others are stacked. After no trip, runtimes differ even on their rank.
  const std::optional<Shape> scanned =
      site.op_type() == "Scan" ? site.fact(carried.count).shape : std::nullopt;
  const auto along = ScanAxis(site, "scan_input_axes", 0, scanned ? scanned->size() : 0);
  SizeAlgebra& algebra = lessons_.algebra;
  const bool runs = along.ok() && algebra.AtLeast(algebra.ToSize((*scanned)[*along]), 1);
  for (size_t i = carried.output + carried.count; i < results.size(); ++i) {
    Outline& stacked = outlines.emplace_back(FromOutside(draft_, results[i]));
    const auto axis = runs && stacked.shape ? ScanAxis(site, "scan_output_axes", i - carried.count,
                                                       stacked.shape->size() + 1)
                                            : Opaque();
    if (axis.ok()) stacked.shape->insert(stacked.shape->begin() + *axis, (*scanned)[*along]);
    if (!axis.ok()) stacked.shape.reset();
  }
  return outlines;
}

}  // namespace tautomer::internal::onnx
