#pragma once

#include <functional>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/egraph/egraph.h"
#include "tautomer/egraph/id.h"
#include "tautomer/egraph/term.h"

namespace tautomer::internal {
struct Bindings;
struct PatternBody;
}  // namespace tautomer::internal

namespace tautomer::egraph {

// One or more terms with variables. Cheap to copy.
//
//   (+ ?a (* ?a 2))                ?a stands for a class, the same at each use
//   (sum ?left... 0 ?right...)     ?left... stands for any number of children
//   (?f (transpose ?x))            ?f stands for an operator
//   (relu ?c@(conv ?x ?w))         ?c names the class and the node that matched there
//   ?p@(dot ?x ?a) ?q@(dot ?x ?b)  all of these terms must match, anywhere in the e-graph
class Pattern {
 public:
  // An error names the line and column.
  static absl::StatusOr<Pattern> Parse(absl::string_view text, SymbolTable& symbols);

 private:
  friend struct internal::PatternBody;

  explicit Pattern(internal::PatternBody body);

  std::shared_ptr<const internal::PatternBody> body_;
};

// For a language whose operators carry parameters, such as a shape: the kinds that an operator is
// of. A symbol in a pattern then names a kind, and matches every operator of it. The answer for an
// operator must not change, and must stay valid until the next call.
using Kinds = std::function<absl::Span<const OpId>(OpId op)>;

// One way in which a pattern matches. Valid during the call that receives it.
//
// Variables are named with their "?" and without "...". Asking for one that the pattern does not
// have, or not of that kind, gives a stand-in and ends the Run or Search with an error.
class Match {
 public:
  explicit Match(internal::Bindings& bindings) : bindings_(bindings) {}

  // The canonical class in which the pattern's first term matched.
  ClassId root() const;
  // The canonical class of `?x`.
  ClassId operator[](absl::string_view variable) const;
  // The node that matched at `?x@(...)`.
  NodeId node(absl::string_view variable) const;
  // The operator of `(?f ...)`.
  OpId op(absl::string_view variable) const;
  // The classes of `?xs...`, which may no longer be canonical.
  absl::Span<const ClassId> classes(absl::string_view variable) const;

 private:
  internal::Bindings& bindings_;
};

// Calls `visit` for every match in a rebuilt e-graph, in the same order on every run.
absl::Status Search(const EGraph& egraph, const Pattern& pattern,
                    absl::FunctionRef<void(const Match&)> visit);

}  // namespace tautomer::egraph
