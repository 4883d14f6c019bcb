#include "tautomer/profile.h"

#include <utility>

#include "absl/strings/str_join.h"
#include "cost/backend.h"
#include "ir/status.h"
#include "ir/text_file.h"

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

Profile::Profile(std::shared_ptr<const internal::Backend> backend) : backend_(std::move(backend)) {}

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

absl::StatusOr<Profile> Profile::Parse(absl::string_view toml, absl::string_view file_name) {
  ASSIGN_OR_RETURN(const std::string text, internal::DecodeText(toml, file_name));
  ASSIGN_OR_RETURN(internal::Backend backend, internal::ParseBackend(text, file_name));
  return Profile(std::make_shared<internal::Backend>(std::move(backend)));
}

std::vector<std::string> Profile::BuiltInNames() {
  std::vector<std::string> names;
  for (const BuiltInProfile& profile : kBuiltInProfiles) names.emplace_back(profile.name);
  return names;
}

Profile Profile::WithCost(CostFunction function) const {
  auto backend = std::make_shared<internal::Backend>(*backend_);
  backend->cost_function = std::move(function);
  return Profile(std::move(backend));
}

const std::string& Profile::name() const { return backend_->name; }
const std::string& Profile::description() const { return backend_->description; }

std::map<std::string, std::string> Profile::axis_signatures() const {
  return {backend_->signatures.begin(), backend_->signatures.end()};
}

}  // namespace tautomer
