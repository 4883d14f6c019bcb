// What a back end can run, and at what cost.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "tautomer/graph.h"

namespace tautomer {
namespace internal {
struct Backend;
}

// A node whose cost is asked for. It need not be in any graph.
struct CostQuery {
  absl::string_view op;
  const Attributes& attributes;
  absl::Span<const Type> operands;
  absl::Span<const Type> results;
  // The sizes that the types refer to.
  absl::Span<const Symbol> symbols;
  // It runs on codes, as one kernel with the dequantizes before it and the quantize after it.
  bool fused;
  // What the profile says it costs.
  double cost;
};

// Gives a finite cost that is not negative, and the same one for the same query.
using CostFunction = std::function<double(const CostQuery&)>;

// An immutable back-end profile, in the format of docs/backends.md. Cheap to copy.
class Profile {
 public:
  // The built-in profile `portable`.
  Profile();

  // The built-in profile of that name, or else the TOML file at that path.
  static absl::StatusOr<Profile> Load(absl::string_view name_or_path);
  // Errors name their place as `file_name:line:column`.
  static absl::StatusOr<Profile> Parse(absl::string_view toml,
                                       absl::string_view file_name = "<profile>");
  static std::vector<std::string> BuiltInNames();

  // The same kernels, at the costs that `function` gives.
  Profile WithCost(CostFunction function) const;

  const std::string& name() const;
  const std::string& description() const;
  // The signatures of its custom operators, by name.
  std::map<std::string, std::string> axis_signatures() const;

  // For the library's own use.
  explicit Profile(std::shared_ptr<const internal::Backend> backend);
  const internal::Backend& backend() const { return *backend_; }

 private:
  std::shared_ptr<const internal::Backend> backend_;
};

}  // namespace tautomer
