// A parsed profile. docs/backends.md explains every field.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "cost/conditions.h"
#include "ir/axes/move.h"
#include "tautomer/graph.h"
#include "tautomer/profile.h"

namespace tautomer::internal {

struct Lowering;

struct Rates {
  double launch = 0;
  double byte = 0;
  double element = 0;
  double run = 0;
  double tile = 0;
  double mac = 0;
  // So many columns and channels are multiplied at a time, and fewer cost as much.
  int64_t lanes = 1;
  int64_t depth = 1;
};

enum class Layout : uint8_t { kChannelsFirst, kChannelsLast, kFollows, kAny };
enum class AxisPlace : uint8_t { kInnermost, kOutermost, kSpatial };

struct Kernel {
  std::optional<Stage> stage;
  // Empty lists allow anything.
  std::vector<DType> types;
  Ints ranks;
  int64_t max_rank = 0;
  int64_t max_operands = std::numeric_limits<int64_t>::max();
  int64_t max_taps = std::numeric_limits<int64_t>::max();
  int64_t max_extent = std::numeric_limits<int64_t>::max();
  Ints constant_operands;
  std::optional<AxisPlace> axis;
  std::optional<MoveKind> move;
  std::optional<bool> per_channel;
  bool broadcast = true;
  bool transposes_a = false;
  bool transposes_b = false;
  std::vector<Condition> where;

  bool fused = false;
  std::vector<std::string> activations;
  bool same_parameters = false;
  std::optional<double> output_scale;
  std::optional<int64_t> output_zero_point;

  Layout layout = Layout::kChannelsFirst;
  bool preserved = false;
  // On a later device: a new node may use it, though the input leaves no such node to that device.
  bool always_linked = false;
  Rates rates;
  // If set, the row is no kernel: this is what goes wrong with a node that meets its conditions.
  std::string forbidden;
};

// One device, and through `next` the target that it heads.
struct Backend {
  std::string name;
  std::string description;
  std::string unit;
  // By operator, in the profile's order. Those for any other operator are under "*".
  absl::flat_hash_map<std::string, std::vector<Kernel>> kernels;
  int64_t max_rank = 0;
  // The device that runs what this one leaves, if any, and what a value pays to go between them.
  std::shared_ptr<const Backend> next;
  Rates crossing;
  Rates fallback;
  // May be empty.
  CostFunction cost_function;
  absl::flat_hash_map<std::string, std::string> signatures;
  // The built-in rule sets that it wants, if it names any. The optimizer checks the names.
  std::optional<std::vector<std::string>> rule_sets;

  // The passes that will see the result, or else those that may. Null if none are known.
  const Lowering* lowering = nullptr;
  bool lowering_is_certain = false;

  bool conversions_merge = false;
  bool dequantize_per_consumer = false;
  bool wrap_integers = false;
  // Empty for all.
  std::vector<DType> wrapped_types;
  bool parameters_on_tensors = false;
};

// What the names in a profile refer to.
struct BackendNames {
  absl::FunctionRef<absl::StatusOr<std::shared_ptr<const Backend>>(const std::string&)> load;
  absl::Span<const Lowering* const> lowerings;
};

absl::StatusOr<Backend> ParseBackend(absl::string_view toml, absl::string_view file_name,
                                     const BackendNames& names);

}  // namespace tautomer::internal
