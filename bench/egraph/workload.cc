#include "egraph/workload.h"

#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tautomer::bench {

using egraph::ClassId;
using egraph::EGraph;
using egraph::Rule;

NumberAnalysis::NumberAnalysis(egraph::SymbolTable& symbols)
    : symbols_(symbols), add_(symbols.Intern("+")), multiply_(symbols.Intern("*")) {}

NumberFacts NumberAnalysis::Evaluate(egraph::OpId op, absl::Span<const ClassId> children) {
  if (children.empty()) {
    const std::string name = symbols_.name(op);
    if (int64_t value = 0; absl::SimpleAtoi(name, &value)) return {value, value > 0};
    return {.positive = absl::ascii_isupper(name.front())};
  }
  const NumberFacts &a = (*this)[children.front()], &b = (*this)[children.back()];
  NumberFacts facts{.positive = a.positive && b.positive};
  if (a.value && b.value && (op == add_ || op == multiply_)) {
    const int64_t value = op == add_ ? *a.value + *b.value : *a.value * *b.value;
    if (value <= 1'000'000) facts.value = value;
  }
  return facts;
}

NumberFacts NumberAnalysis::Join(const NumberFacts& a, const NumberFacts& b) {
  return {a.value ? a.value : b.value, a.positive || b.positive};
}

void NumberAnalysis::Modify(EGraph& egraph, ClassId id) {
  if (const std::optional<int64_t> value = (*this)[id].value) {
    egraph.Union(id, egraph.Add(symbols_.Intern(absl::StrCat(*value)), {}));
  }
}

absl::Status Workload::Load(const std::string& path) {
  std::ifstream file(path);
  if (!file) return absl::NotFoundError(absl::StrCat(path, ": cannot be read"));
  for (std::string line; std::getline(file, line);) {
    if (const absl::Status status = ReadLine(line); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(path, ": ", line, ": ", status.message()));
    }
  }
  return absl::OkStatus();
}

absl::Status Workload::ReadLine(absl::string_view line) {
  if (absl::ConsumePrefix(&line, "rule ")) return ReadRule(line);
  if (absl::ConsumePrefix(&line, "term ")) {
    const absl::StatusOr<egraph::Term> term = egraph::Term::Parse(line, symbols_);
    if (term.ok()) egraph_.Add(*term);
    return term.status();
  }
  if (line == "analysis") {
    egraph_ = EGraph(&analysis_.emplace(symbols_));
    return absl::OkStatus();
  }
  const bool understood = absl::ConsumePrefix(&line, "iterations ")
                              ? absl::SimpleAtoi(line, &iterations_)
                              : line.empty() || line.front() == '#';
  return understood ? absl::OkStatus() : absl::InvalidArgumentError("not understood");
}

absl::Status Workload::ReadRule(absl::string_view text) {
  using Halves = std::pair<std::string, std::string>;
  const auto [equation, variable] = Halves(absl::StrSplit(text, " if "));
  const auto [left, right] = Halves(absl::StrSplit(equation, " => "));
  Rule::Condition condition;
  if (!variable.empty()) {
    if (!analysis_) return absl::InvalidArgumentError("a condition needs the analysis");
    condition = [this, name = variable](const EGraph&, const egraph::Match& match) {
      return (*analysis_)[match[name]].positive;
    };
  }
  absl::StatusOr<Rule> rule = Rule::Parse(equation, left, right, symbols_, std::move(condition));
  if (rule.ok()) rules_.push_back(*rule);
  return rule.status();
}

}  // namespace tautomer::bench
