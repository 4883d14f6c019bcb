// Writes the nodes that compute symbolic sizes. Each is computed once, from the program's inputs,
// just before its first reader.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "formats/aten/names.h"
#include "formats/aten/source.h"

namespace tautomer::internal::aten {

class SizeWriter {
 public:
  // `names` must hold the names of all of the source's values.
  SizeWriter(const AtenSource& source, Names& names, std::vector<Node>& nodes)
      : source_(source), names_(names), nodes_(nodes) {}

  // The origin of the nodes that are written from now on.
  void set_origin(int64_t origin) { origin_ = origin; }

  // An extent of the graph.
  Argument Compute(const Dim& dim);
  // A value of the source that is a size.
  Argument Replay(absl::string_view name);

 private:
  struct Number {
    Argument argument;
    Size size;
  };

  Number Compute(const Expression& expression);
  Number FromSource(const std::string& text, const SizeSource& from);
  Number Combine(Expression::Kind kind, const Number& a, const Number& b, std::string text);
  Number Write(std::string target, std::vector<NamedArgument> arguments, Size size);
  Argument ReplayOne(const OriginalValue& value);

  const AtenSource& source_;
  Names& names_;
  std::vector<Node>& nodes_;
  int64_t origin_ = -1;
  absl::flat_hash_map<std::string, Number> by_expression_;
  absl::flat_hash_map<absl::string_view, Argument> by_name_;
};

}  // namespace tautomer::internal::aten
