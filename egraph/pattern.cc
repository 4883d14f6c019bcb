#include "tautomer/egraph/pattern.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "egraph/match/bindings.h"
#include "egraph/match/machine.h"

namespace tautomer::egraph {
namespace {

using internal::Variable;

void ReportMissing(internal::Bindings& bindings, absl::string_view what, absl::string_view name) {
  bindings.status.Update(absl::InvalidArgumentError(
      absl::StrCat("the pattern has no ", what, " called '", name, "'")));
}

const Variable* FindVariable(const internal::Bindings& bindings, absl::string_view name,
                             Variable::Kind kind) {
  const Variable* variable = bindings.query.Find(name);
  return variable != nullptr && variable->kind == kind ? variable : nullptr;
}

}  // namespace

Pattern::Pattern(internal::PatternBody body)
    : body_(std::make_shared<const internal::PatternBody>(std::move(body))) {}

absl::StatusOr<Pattern> Pattern::Parse(absl::string_view text, SymbolTable& symbols) {
  const absl::StatusOr<internal::Syntax> syntax = internal::Syntax::Parse(text, symbols);
  if (!syntax.ok()) return syntax.status();
  absl::StatusOr<internal::Query> query = internal::Query::Compile(*syntax);
  if (!query.ok()) return query.status();
  return Pattern({*std::move(query)});
}

ClassId Match::root() const {
  return bindings_.core.Find(ClassId{bindings_.frame[bindings_.query.root()]});
}

ClassId Match::operator[](absl::string_view variable) const {
  const Variable* found = FindVariable(bindings_, variable, Variable::Kind::kClass);
  if (found != nullptr) return bindings_.core.Find(ClassId{bindings_.frame[found->reg]});
  ReportMissing(bindings_, "class", variable);
  return root();
}

NodeId Match::node(absl::string_view variable) const {
  const Variable* found = FindVariable(bindings_, variable, Variable::Kind::kClass);
  if (found != nullptr && found->node) return NodeId{bindings_.frame[*found->node]};
  ReportMissing(bindings_, "node", variable);
  return NodeId{Index(root())};
}

OpId Match::op(absl::string_view variable) const {
  const Variable* found = FindVariable(bindings_, variable, Variable::Kind::kOp);
  if (found != nullptr) return OpId{bindings_.frame[found->reg]};
  ReportMissing(bindings_, "operator", variable);
  return bindings_.core.op(NodeId{Index(root())});
}

absl::Span<const ClassId> Match::classes(absl::string_view variable) const {
  const Variable* found = FindVariable(bindings_, variable, Variable::Kind::kSegment);
  if (found != nullptr) return SegmentAt(bindings_.snapshot, bindings_.frame, found->reg);
  ReportMissing(bindings_, "list of children", variable);
  return {};
}

absl::Status Search(const EGraph& egraph, const Pattern& pattern,
                    absl::FunctionRef<void(const Match&)> visit) {
  const internal::EGraphCore& core = internal::EGraphCore::Of(egraph);
  const internal::Query& query = internal::PatternBody::QueryOf(pattern);
  internal::Snapshot snapshot(core, query.depth);
  internal::Edits everything;
  snapshot.Update(everything, internal::Snapshot::Scope::kAll);
  internal::Bindings bindings{core, snapshot, query};
  FindMatches(snapshot, query, /*seen=*/0, query.frame_size, [&](internal::Frames frames) {
    for (size_t i = 0; i < frames.count && bindings.status.ok(); ++i) {
      bindings.frame = frames[i];
      visit(Match(bindings));
    }
    return bindings.status.ok();
  });
  return bindings.status;
}

}  // namespace tautomer::egraph
