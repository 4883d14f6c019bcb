#pragma once

#include <functional>
#include <memory>
#include <string>

#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/id.h"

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

  static Rule FromCode(std::string name, Code code);

  const std::string& name() const;

 private:
  friend struct internal::RuleBody;

  explicit Rule(internal::RuleBody body);

  std::shared_ptr<const internal::RuleBody> body_;
};

}  // namespace tautomer::egraph
