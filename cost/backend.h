// A parsed profile. docs/backends.md explains every field.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/axes/move.h"
#include "tautomer/graph.h"
#include "tautomer/profile.h"

namespace tautomer::internal {

struct Rates {
  double launch = 0;
  double byte = 0;
  double element = 0;
  double run = 0;
  double tile = 0;
  double mac = 0;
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
  Ints constant_operands;
  std::optional<AxisPlace> axis;
  std::optional<MoveKind> move;
  std::optional<bool> per_channel;
  bool broadcast = true;
  bool transposes_a = false;
  bool transposes_b = false;

  bool fused = false;
  std::vector<std::string> activations;
  bool same_parameters = false;
  std::optional<double> output_scale;
  std::optional<int64_t> output_zero_point;

  Layout layout = Layout::kChannelsFirst;
  bool preserved = false;
  Rates rates;
};

struct Backend {
  std::string name;
  std::string description;
  // By operator, in the profile's order. Those for any other operator are under "*".
  absl::flat_hash_map<std::string, std::vector<Kernel>> kernels;
  Rates fallback;
  // May be empty.
  CostFunction cost_function;
  absl::flat_hash_map<std::string, std::string> signatures;
  // The built-in rule sets that it wants, if it names any. The optimizer checks the names.
  std::optional<std::vector<std::string>> rule_sets;

  bool conversions_merge = false;
  bool dequantize_per_consumer = false;
  bool wrap_integers = false;
  // Empty for all.
  std::vector<DType> wrapped_types;
  bool parameters_on_tensors = false;
};

absl::StatusOr<Backend> ParseBackend(absl::string_view toml, absl::string_view file_name);

}  // namespace tautomer::internal
