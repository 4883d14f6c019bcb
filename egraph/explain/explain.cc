#include "tautomer/egraph/explain.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "egraph/core.h"
#include "egraph/explain/proof_log.h"
#include "egraph/jagged.h"
#include "egraph/term_nodes.h"

namespace tautomer::internal {
namespace {

using TermId = ProofLog::TermId;

// An edge of the log, walked in one direction.
struct Hop {
  TermId from;
  TermId to;
  uint32_t reason;
  bool forward;

  Hop Reversed() const { return {to, from, reason, !forward}; }
};

// The trees of the log, rooted so that paths are easy to find.
class ProofForest {
 public:
  explicit ProofForest(const ProofLog& log) : up_(log.terms().size()), depth_(up_.size()) {
    const auto hops = Jagged<Hop>::Group(up_.size(), [&](auto emit) {
      for (const ProofLog::Edge& edge : log.edges()) {
        const Hop hop{edge.from, edge.to, edge.reason, true};
        emit(hop.from, hop);
        emit(hop.to, hop.Reversed());
      }
    });
    std::vector<TermId> stack;
    for (TermId root = 0; root < up_.size(); ++root) {
      if (depth_[root] != 0) continue;
      depth_[root] = 1;
      for (stack = {root}; !stack.empty();) {
        const TermId at = stack.back();
        stack.pop_back();
        for (const Hop& hop : hops[at]) {
          if (depth_[hop.to] != 0) continue;
          depth_[hop.to] = depth_[at] + 1;
          up_[hop.to] = hop.Reversed();
          stack.push_back(hop.to);
        }
      }
    }
  }

  // The terms must be in one tree.
  std::vector<Hop> Path(TermId from, TermId to) const {
    std::vector<Hop> ascent, descent;
    while (from != to) {
      if (depth_[from] >= depth_[to]) {
        from = ascent.emplace_back(up_[from]).to;
      } else {
        to = descent.emplace_back(up_[to].Reversed()).from;
      }
    }
    ascent.insert(ascent.end(), descent.rbegin(), descent.rend());
    return ascent;
  }

 private:
  std::vector<Hop> up_;
  std::vector<uint32_t> depth_;
};

// Terms, each stored once, so that equal terms have equal ids.
class TermPool {
 public:
  uint32_t Intern(egraph::OpId op, std::vector<uint32_t> children) {
    const auto [entry, is_new] = ids_.try_emplace({op, std::move(children)}, terms_.size());
    if (is_new) terms_.Add(op, entry->first.second);
    return entry->second;
  }

  // `whole` with `part` at the end of the path.
  uint32_t Replace(uint32_t whole, absl::Span<const uint32_t> path, uint32_t part) {
    std::vector<uint32_t> spine = {whole};
    for (const uint32_t position : path) spine.push_back(terms_.children(spine.back())[position]);
    for (size_t level = path.size(); level-- > 0;) {
      const absl::Span<const uint32_t> old = terms_.children(spine[level]);
      std::vector<uint32_t> children(old.begin(), old.end());
      children[path[level]] = part;
      part = Intern(terms_.op(spine[level]), std::move(children));
    }
    return part;
  }

  egraph::Term Copy(uint32_t root) const {
    return CollectTerm(
        root, [this](uint32_t id) { return terms_.op(id); },
        [this](uint32_t id) { return terms_.children(id); });
  }

 private:
  egraph::Term terms_;
  absl::flat_hash_map<std::pair<egraph::OpId, std::vector<uint32_t>>, uint32_t> ids_;
};

// Turns the path between two terms into a flat chain, by replacing each congruence on it with the
// paths between the children.
class ChainBuilder {
 public:
  explicit ChainBuilder(const ProofLog& log) : log_(log), forest_(log) {
    for (TermId id = 0; id < log.terms().size(); ++id) {
      std::vector<uint32_t> children;
      for (const TermId child : log.terms().children(id)) children.push_back(pooled_[child]);
      pooled_.push_back(pool_.Intern(log.terms().op(id), std::move(children)));
    }
  }

  std::optional<std::vector<egraph::RewriteStep>> Build(TermId from, TermId to, size_t max_steps) {
    Visit({.whole = pooled_[from]});
    PushPath(from, to, 0, 0);
    for (size_t steps = 0; !tasks_.empty();) {
      const Task task = tasks_.back();
      tasks_.pop_back();
      path_.resize(task.depth);
      if (task.depth > 0) path_.back() = task.position;
      const Hop& hop = task.hop;
      if (hop.reason == ProofLog::kCongruence) {
        const auto before = log_.terms().children(hop.from), after = log_.terms().children(hop.to);
        for (size_t i = before.size(); i-- > 0;) PushPath(before[i], after[i], task.depth + 1, i);
      } else {
        if (++steps > max_steps) return std::nullopt;
        Visit({pool_.Replace(chain_.back().whole, path_, pooled_[hop.to]), hop, path_});
      }
    }
    std::vector<egraph::RewriteStep> steps;
    for (Link& link : absl::MakeSpan(chain_).subspan(1)) {
      steps.push_back({log_.name(link.hop.reason), link.hop.forward, std::move(link.path),
                       pool_.Copy(link.whole)});
    }
    return steps;
  }

 private:
  // A hop to take in the subterm at this depth, which is at `position` in its parent.
  struct Task {
    Hop hop;
    size_t depth;
    uint32_t position;
  };

  struct Link {
    uint32_t whole;
    Hop hop{};
    std::vector<uint32_t> path;
  };

  void PushPath(TermId from, TermId to, size_t depth, uint32_t position) {
    if (pooled_[from] == pooled_[to]) return;
    const std::vector<Hop> hops = forest_.Path(from, to);
    for (size_t i = hops.size(); i-- > 0;) tasks_.push_back({hops[i], depth, position});
  }

  // Extends the chain, or cuts it back if it has been at that term before.
  void Visit(Link link) {
    const auto [entry, is_new] = places_.try_emplace(link.whole, chain_.size());
    if (is_new) return chain_.push_back(std::move(link));
    for (const size_t place = entry->second; chain_.size() > place + 1; chain_.pop_back()) {
      places_.erase(chain_.back().whole);
    }
  }

  const ProofLog& log_;
  ProofForest forest_;
  TermPool pool_;
  std::vector<uint32_t> pooled_;  // By term of the log.
  std::vector<Task> tasks_;       // A stack.
  std::vector<uint32_t> path_;
  std::vector<Link> chain_;
  absl::flat_hash_map<uint32_t, size_t> places_;  // Of whole terms in the chain.
};

// Ties a term that is in the e-graph to the log.
TermId LogTerm(const EGraphCore& core, const egraph::Term& term, ProofLog& log) {
  using Place = std::pair<egraph::ClassId, TermId>;
  const auto tie = [&](egraph::OpId op, absl::Span<const Place> children) {
    std::vector<egraph::ClassId> classes;
    std::vector<TermId> terms;
    for (const auto& [id, child] : children) {
      classes.push_back(id);
      terms.push_back(child);
    }
    const egraph::NodeId node = core.LookupNode(op, classes);
    return std::optional(Place(core.class_of(node), log.AddVariant(node, terms)));
  };
  return FoldTerm<Place>(term, tie)->second;
}

}  // namespace
}  // namespace tautomer::internal

namespace tautomer::egraph {

absl::StatusOr<std::vector<RewriteStep>> Explain(const EGraph& egraph, const Term& from,
                                                 const Term& to, size_t max_steps) {
  const internal::EGraphCore& core = internal::EGraphCore::Of(egraph);
  if (core.proofs() == nullptr) {
    return absl::FailedPreconditionError("the e-graph was not created with Explanations::kOn");
  }
  const std::optional<ClassId> first = egraph.Lookup(from), second = egraph.Lookup(to);
  if (!first || !second) {
    return absl::NotFoundError(
        absl::StrCat("the ", first ? "second" : "first", " term is not in the e-graph"));
  }
  if (first != second) return absl::NotFoundError("the terms are not known to be equal");

  internal::ProofLog log = *core.proofs();
  const uint32_t start = internal::LogTerm(core, from, log), end = internal::LogTerm(core, to, log);
  auto steps = internal::ChainBuilder(log).Build(start, end, max_steps);
  if (steps) return *std::move(steps);
  return absl::ResourceExhaustedError(
      absl::StrCat("the explanation has more than ", max_steps, " steps"));
}

}  // namespace tautomer::egraph
