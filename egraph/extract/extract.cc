#include "tautomer/egraph/extract.h"

#include <algorithm>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "egraph/core.h"
#include "egraph/extract/choice_graph.h"
#include "egraph/extract/exact.h"
#include "egraph/extract/greedy.h"
#include "egraph/extract/named.h"
#include "egraph/term_nodes.h"

namespace tautomer::egraph {
namespace {

using internal::ChoiceGraph;
using internal::kInfiniteCost;

std::string NameOrIndex(absl::Span<const std::string> names, uint32_t index) {
  return index < names.size() ? absl::StrCat("\"", names[index], "\"") : absl::StrCat(index);
}

absl::Status ValidateProblem(const ExtractionProblem& problem,
                             const internal::ProblemNames& names) {
  const auto is_class = [&](ClassId id) { return Index(id) < problem.class_count(); };
  if (!std::ranges::all_of(problem.roots(), is_class)) {
    return absl::InvalidArgumentError("a root is not a class of the problem");
  }
  for (uint32_t index = 0; index < problem.node_count(); ++index) {
    const NodeId node{index};
    if (!is_class(problem.class_of(node)) ||
        !std::ranges::all_of(problem.children(node), is_class)) {
      return absl::InvalidArgumentError(
          absl::StrCat("node ", index, " names a class that is not in the problem"));
    }
    if (!(problem.cost(node) >= 0)) {
      return absl::InvalidArgumentError(absl::StrCat("node ", NameOrIndex(names.nodes, index),
                                                     " costs ", problem.cost(node),
                                                     ", but extraction needs costs of 0 or more"));
    }
  }
  return absl::OkStatus();
}

absl::Status NoTermError(const ExtractionProblem& problem, ClassId root,
                         const internal::ProblemNames& names) {
  bool is_empty = true;
  for (uint32_t node = 0; node < problem.node_count(); ++node) {
    is_empty &= problem.class_of(NodeId{node}) != root;
  }
  return absl::FailedPreconditionError(
      absl::StrCat("root class ", NameOrIndex(names.classes, Index(root)),
                   is_empty ? " has no node; if it was merged, name its canonical class"
                            : " has no acyclic term of finite cost"));
}

ChoiceGraph ToChoiceGraph(const ExtractionProblem& problem) {
  ChoiceGraph graph;
  std::vector<uint32_t> children;
  for (uint32_t index = 0; index < problem.node_count(); ++index) {
    const NodeId node{index};
    const uint32_t owner = Index(problem.class_of(node));
    children.clear();
    for (const ClassId child : problem.children(node)) children.push_back(Index(child));
    internal::SortUnique(children);
    if (problem.cost(node) == kInfiniteCost || std::ranges::binary_search(children, owner))
      continue;
    graph.AddNode(owner, problem.cost(node), children, index);
  }
  for (const ClassId root : problem.roots()) graph.roots.push_back(Index(root));
  internal::SortUnique(graph.roots);
  graph.BuildIndex(problem.class_count());
  return graph;
}

}  // namespace

ExtractionProblem ExtractionProblem::FromEGraph(const EGraph& egraph,
                                                absl::FunctionRef<double(NodeId)> cost) {
  const internal::EGraphCore& core = internal::EGraphCore::Of(egraph);
  ExtractionProblem problem;
  problem.class_count_ = core.id_limit();
  std::vector<ClassId> children;
  for (uint32_t index = 0; index < core.id_limit(); ++index) {
    const NodeId node{index};
    children.clear();
    for (const ClassId child : core.children(node)) children.push_back(core.Find(child));
    problem.AddNode(core.class_of(node), core.is_live(node) ? cost(node) : kInfiniteCost, children);
  }
  return problem;
}

NodeId ExtractionProblem::AddNode(ClassId owner, double cost, absl::Span<const ClassId> children) {
  owners_.push_back(owner);
  costs_.push_back(cost);
  children_.insert(children_.end(), children.begin(), children.end());
  child_offsets_.push_back(children_.size());
  return static_cast<NodeId>(owners_.size() - 1);
}

absl::StatusOr<Extraction> Extract(const ExtractionProblem& problem,
                                   const ExtractOptions& options) {
  return internal::ExtractNamed(problem, options, {});
}

Term ChosenTerm(const EGraph& egraph, const Extraction& extraction, ClassId root) {
  const auto chosen = [&](ClassId id) { return *extraction.choices[Index(egraph.Find(id))]; };
  return internal::CollectTerm(
      root, [&](ClassId id) { return egraph.op(chosen(id)); },
      [&](ClassId id) { return egraph.children(chosen(id)); });
}

}  // namespace tautomer::egraph

namespace tautomer::internal {

absl::StatusOr<egraph::Extraction> ExtractNamed(const egraph::ExtractionProblem& problem,
                                                const egraph::ExtractOptions& options,
                                                const ProblemNames& names) {
  using egraph::Extractor;
  if (absl::Status status = egraph::ValidateProblem(problem, names); !status.ok()) return status;
  const ChoiceGraph graph = egraph::ToChoiceGraph(problem);
  const PricedSelection start = options.extractor == Extractor::kGreedyDag
                                    ? SelectByDagCost(graph, options.deadline)
                                    : SelectByTreeCost(graph);
  for (const uint32_t root : graph.roots) {
    if (start.nodes[root] == kNoIndex)
      return egraph::NoTermError(problem, egraph::ClassId{root}, names);
  }
  const Solution solution = options.extractor == Extractor::kExact
                                ? SolveExactly(graph, start, options)
                                : Solution{.selection = start.nodes};

  egraph::Extraction result{.cost = SelectionCost(graph, solution.selection),
                            .proven = solution.proven};
  if (result.cost == kInfiniteCost) {
    return absl::OutOfRangeError("the costs add up to more than a double holds; scale them down");
  }
  result.lower_bound = result.proven ? result.cost : std::min(solution.lower_bound, result.cost);
  result.choices.resize(problem.class_count());
  for (const uint32_t id : UsedClasses(graph, solution.selection)) {
    result.choices[id] = egraph::NodeId{graph.source[solution.selection[id]]};
  }
  return result;
}

}  // namespace tautomer::internal
