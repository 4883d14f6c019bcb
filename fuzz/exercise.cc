#include "exercise.h"

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "ir/shape.h"
#include "tautomer/optimize.h"
#include "tautomer/text.h"
#include "tautomer/verify.h"

namespace tautomer::fuzz {
namespace {

constexpr int64_t kMaxExercisedBytes = 1 << 14;

// clang-format off
constexpr const char* kEdgeNumbers[] = {
    "0", "1", "2", "3", "4", "-1", "-2", "7", "33", "127", "-128", "256", "65536", "2147483647",
    "-2147483648", "4294967296", "281474976710656", "9223372036854775807", "-9223372036854775808",
    "0.5", "-0.0", "1e-45", "1e38", "1e308"};
// clang-format on

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-'; }

std::vector<absl::string_view> WordsOf(absl::string_view text) {
  std::vector<absl::string_view> words;
  for (const char* end = text.begin();;) {
    const char* start = std::find_if(end, text.end(), IsWordCharacter);
    if (start == text.end()) return words;
    end = std::find_if_not(start, text.end(), IsWordCharacter);
    words.emplace_back(start, end - start);
  }
}

}  // namespace

void Require(bool condition, absl::string_view message) {
  if (condition) return;
  std::cerr << "Broken: " << message << '\n';
  std::abort();
}

std::optional<Graph> Exercise(const Graph& graph, const Profile& profile) {
  const auto large = [&](const Value& value) {
    return internal::ExampleBytes(value.type, graph.symbols()) > kMaxExercisedBytes;
  };
  const auto large_constant = [&](const Value& value) { return value.data && large(value); };
  if (std::ranges::any_of(graph.values(), large_constant)) return std::nullopt;
  const absl::StatusOr<std::string> text = PrintGraph(graph);
  if (!text.ok()) return std::nullopt;
  const absl::StatusOr<Graph> parsed = ParseGraph(*text);
  Require(parsed.status());
  Require(PrintGraph(*parsed) == text, "printing, parsing and printing again changes the text");

  absl::StatusOr<Optimized> optimized =
      Optimize(graph, {.profile = profile, .time_limit = absl::Seconds(2)});
  Require(optimized.status());
  if (std::ranges::none_of(graph.values(), large)) {
    const absl::StatusOr<Verification> verification = Verify(
        graph, optimized->graph, {.trials = 1, .axis_signatures = profile.axis_signatures()});
    Require(verification.status());
    Require(verification->difference.empty(), verification->difference);
  }
  return std::move(optimized->graph);
}

std::optional<Graph> Exercise(const Graph& graph, size_t choice) {
  static const std::vector<Profile> profiles = [] {
    std::vector<Profile> all;
    for (const std::string& name : Profile::BuiltInNames()) all.push_back(*Profile::Load(name));
    return all;
  }();
  return Exercise(graph, profiles[choice % profiles.size()]);
}

size_t MutateWords(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::mt19937 random(seed);
  const absl::string_view text = AsText(data, size);
  const std::vector<absl::string_view> words = WordsOf(text);
  if (words.empty() || random() % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const absl::string_view word = words[random() % words.size()];
  const bool number = absl::ascii_isdigit(word[0]) || word[0] == '-';
  const absl::string_view other =
      number ? kEdgeNumbers[random() % std::size(kEdgeNumbers)] : words[random() % words.size()];
  std::string mutated(text);
  mutated.replace(word.data() - text.data(), word.size(), other.data(), other.size());
  return mutated.copy(reinterpret_cast<char*>(data), max_size);
}

}  // namespace tautomer::fuzz
