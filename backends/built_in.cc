// The parts of Profile that know the built-in back ends.
#include "absl/strings/str_join.h"
#include "ir/status.h"
#include "ir/text_file.h"
#include "tautomer/profile.h"

namespace tautomer {
namespace {

struct BuiltInProfile {
  absl::string_view name;
  absl::string_view toml;
};

constexpr BuiltInProfile kBuiltInProfiles[] = {
#include "built_in_profiles.inc"
};

}  // namespace

Profile::Profile() {
  static const auto* const portable = new Profile(*Load("portable"));
  backend_ = portable->backend_;
}

absl::StatusOr<Profile> Profile::Load(absl::string_view name_or_path) {
  for (const BuiltInProfile& profile : kBuiltInProfiles) {
    if (profile.name == name_or_path) return Parse(profile.toml, profile.name);
  }
  const absl::StatusOr<std::string> text = internal::ReadTextFile(std::string(name_or_path));
  if (absl::IsNotFound(text.status())) {
    return absl::NotFoundError(absl::StrCat("unknown back end `", name_or_path, "`; give one of ",
                                            absl::StrJoin(BuiltInNames(), ", "),
                                            ", or the path of a profile"));
  }
  RETURN_IF_ERROR(text.status());
  return Parse(*text, name_or_path);
}

std::vector<std::string> Profile::BuiltInNames() {
  std::vector<std::string> names;
  for (const BuiltInProfile& profile : kBuiltInProfiles) names.emplace_back(profile.name);
  return names;
}

}  // namespace tautomer
