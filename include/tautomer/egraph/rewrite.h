#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/id.h"
#include "tautomer/egraph/pattern.h"
#include "tautomer/egraph/term.h"

namespace tautomer::internal {
struct RuleBody;
}  // namespace tautomer::internal

namespace tautomer::egraph {

// A named way to find equalities. Cheap to copy.
class Rule {
 public:
  // Receives a rebuilt e-graph and, ascending, the canonical classes that were created, merged or
  // given new analysis data since its previous call began (all classes on the first call of a
  // Run). Calls Add and Union directly. Not called when nothing changed.
  using Code = std::function<void(EGraph& egraph, absl::Span<const ClassId> changed)>;

  // Says whether a match may be rewritten. The e-graph need not be rebuilt.
  using Condition = std::function<bool(const EGraph& egraph, const Match& match)>;

  // Returns a class that equals the root of the match, if it has one. May call Add and Union. The
  // e-graph need not be rebuilt.
  using Applier = std::function<std::optional<ClassId>(EGraph& egraph, const Match& match)>;

  // Wherever the Pattern `left` matches and the condition holds, adds `right` and merges it with
  // the root of the match. A term of `right` written `?x@(...)` is merged with `?x` instead.
  //
  //   Rule::Parse("factor", "(+ (* ?a ?b) (* ?a ?c))", "(* ?a (+ ?b ?c))", symbols)
  static absl::StatusOr<Rule> Parse(std::string name, absl::string_view left,
                                    absl::string_view right, SymbolTable& symbols,
                                    Condition condition = nullptr);

  // A rule whose right side is computed. A `local` applier reads only its match and the analysis
  // data of that, and so is spared the last look at all matches before a run counts as saturated.
  static Rule FromPattern(std::string name, const Pattern& left, Applier applier,
                          bool local = false);

  // A rule that does its own searching.
  static Rule FromCode(std::string name, Code code);

  const std::string& name() const;

 private:
  friend struct internal::RuleBody;

  explicit Rule(internal::RuleBody body);

  std::shared_ptr<const internal::RuleBody> body_;
};

}  // namespace tautomer::egraph
