// The parts of Profile that know the built-in back ends.
#include "backends/built_in.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "backends/cadence/lowering.h"
#include "backends/qnn/lowering.h"
#include "backends/xnnpack/lowering.h"
#include "ir/status.h"
#include "ir/text_file.h"
#include "tautomer/profile.h"

namespace tautomer {
namespace internal {
namespace {

struct BuiltInProfile {
  absl::string_view name;
  absl::string_view toml;
};

constexpr BuiltInProfile kBuiltInProfiles[] = {
#include "built_in_profiles.inc"
};

// More than this many devices in a row are taken for a circle.
constexpr int kMaxDevices = 8;

absl::Span<const Lowering* const> Lowerings() {
  static const auto* const lowerings = new std::vector<const Lowering*>{
      new Lowering{"cadence", nullptr, cadence::Mark, cadence::RepairGraph},
      new Lowering{"qnn", nullptr, qnn::Mark, qnn::RepairGraph},
      new Lowering{"xnnpack", xnnpack::BuiltInBackend, xnnpack::Mark, xnnpack::RepairGraph},
  };
  return *lowerings;
}

using SharedBackend = std::shared_ptr<const Backend>;
absl::StatusOr<SharedBackend> LoadDevice(absl::string_view name_or_path, int device);

absl::StatusOr<SharedBackend> ParseDevice(absl::string_view toml, absl::string_view file_name,
                                          int device) {
  if (device == kMaxDevices) return Invalid("the crossings go round in a circle");
  ASSIGN_OR_RETURN(const std::string text, DecodeText(toml, file_name));
  const auto load = [&](const std::string& next) { return LoadDevice(next, device + 1); };
  ASSIGN_OR_RETURN(Backend backend, ParseBackend(text, file_name, {load, Lowerings()}));
  return std::make_shared<Backend>(std::move(backend));
}

absl::StatusOr<SharedBackend> LoadDevice(absl::string_view name_or_path, int device) {
  if (const auto toml = BuiltInProfileText(name_or_path))
    return ParseDevice(*toml, name_or_path, device);
  const absl::StatusOr<std::string> text = ReadTextFile(std::string(name_or_path));
  const bool names_file = name_or_path.find_first_of("./") != absl::string_view::npos;
  if (absl::IsNotFound(text.status()) && !names_file) {
    return absl::NotFoundError(absl::StrCat("unknown back end `", name_or_path, "`; give one of ",
                                            absl::StrJoin(Profile::BuiltInNames(), ", "),
                                            ", or the path of a profile"));
  }
  RETURN_IF_ERROR(text.status());
  return ParseDevice(*text, name_or_path, device);
}

}  // namespace

std::optional<absl::string_view> BuiltInProfileText(absl::string_view name) {
  const auto* found = std::ranges::find(kBuiltInProfiles, name, &BuiltInProfile::name);
  return found == std::end(kBuiltInProfiles) ? std::nullopt : std::optional(found->toml);
}

}  // namespace internal

Profile::Profile() {
  static const auto* const portable = new Profile(*Load("portable"));
  backend_ = portable->backend_;
}

absl::StatusOr<Profile> Profile::Load(absl::string_view name_or_path) {
  ASSIGN_OR_RETURN(auto backend, internal::LoadDevice(name_or_path, 0));
  return Profile(std::move(backend));
}

absl::StatusOr<Profile> Profile::Parse(absl::string_view toml, absl::string_view file_name) {
  ASSIGN_OR_RETURN(auto backend, internal::ParseDevice(toml, file_name, 0));
  return Profile(std::move(backend));
}

std::vector<std::string> Profile::BuiltInNames() {
  std::vector<std::string> names;
  for (const auto& profile : internal::kBuiltInProfiles) names.emplace_back(profile.name);
  return names;
}

}  // namespace tautomer
