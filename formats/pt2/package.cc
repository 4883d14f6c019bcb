#include "formats/pt2/package.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "ir/status.h"
#include "ir/text_file.h"

namespace tautomer::internal::pt2 {
namespace {

constexpr uint64_t kMaxJsonBytes = uint64_t{1} << 30;
constexpr int kMaxJsonDepth = 200;
constexpr size_t kMaxExplanation = 200;

absl::Status NameOtherArchive(const Archive& archive) {
  const auto has = [&](absl::string_view ending) {
    return std::ranges::any_of(archive.entries(), [&](const Archive::Entry& entry) {
      return absl::EndsWith(entry.name, ending);
    });
  };
  if (has("serialized_exported_program.json")) {
    return Invalid(
        "this is the .pt2 format of PyTorch 2.7 or earlier; save the program again with a newer "
        "PyTorch");
  }
  if (has("/constants.pkl") || has("/bytecode.pkl")) {
    return Invalid("this is a TorchScript file; export the model with torch.export.save");
  }
  if (has("/data.pkl")) {
    return Invalid(
        "this is a checkpoint from torch.save, which has no graph; export the model with "
        "torch.export.save");
  }
  if (has(".pt2")) return Invalid("this ZIP archive has a .pt2 inside it; unpack it first");
  return Invalid("this ZIP archive is not from torch.export.save: it has no archive_format");
}

// The parser copes with any depth, but copying and printing do not.
bool IsTooDeep(absl::string_view json) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < json.size() && depth <= kMaxJsonDepth; ++i) {
    const char letter = json[i];
    if (letter == '"') quoted = !quoted;
    if (letter == '\\') ++i;
    if (!quoted && (letter == '{' || letter == '[')) ++depth;
    if (!quoted && (letter == '}' || letter == ']')) depth = std::max(depth - 1, 0);
  }
  return depth > kMaxJsonDepth;
}

absl::StatusOr<std::string> ReadText(const Package& package, const std::string& name) {
  const Archive::Entry* entry = package.archive->Find(package.root + name);
  if (entry == nullptr) return Invalid("the archive lacks ", name);
  if (entry->size > kMaxJsonBytes)
    return Invalid(name, " has ", entry->size, " bytes; the limit is ", kMaxJsonBytes);
  std::string bytes(entry->size, '\0');
  RETURN_IF_ERROR(package.archive->Read(*entry, absl::MakeSpan(bytes)));
  if (absl::StartsWith(bytes, "{\"")) return bytes;
  return DecodeText(bytes, name);
}

absl::StatusOr<Json> ReadJson(const Package& package, const std::string& name) {
  ASSIGN_OR_RETURN(const std::string text, ReadText(package, name));
  if (IsTooDeep(text)) return Invalid(name, " is nested more than ", kMaxJsonDepth, " deep");
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    return Invalid(name, ": ", Explain(error));
  }
}

absl::Status FindRoot(Package& package) {
  constexpr absl::string_view kMarker = "archive_format";
  const auto is_marker = [&](const Archive::Entry& entry) {
    return entry.name == kMarker || absl::EndsWith(entry.name, absl::StrCat("/", kMarker));
  };
  const absl::Span<const Archive::Entry> entries = package.archive->entries();
  const auto* marker = std::ranges::find_if(entries, is_marker);
  if (marker == entries.end()) return NameOtherArchive(*package.archive);
  package.root = std::string(absl::StripSuffix(marker->name, kMarker));

  for (const auto& [name, expected] :
       {std::pair("archive_format", "pt2"), {"archive_version", "0"}, {"byteorder", "little"}}) {
    ASSIGN_OR_RETURN(const std::string text, ReadText(package, name));
    if (absl::StripAsciiWhitespace(text) == expected) continue;
    return Invalid("the archive's ", name, " is `", text.substr(0, 20), "`; only `", expected,
                   "` is supported");
  }
  return absl::OkStatus();
}

// The name of the program to read.
absl::StatusOr<std::string> FindModel(Package& package) {
  std::vector<std::string> names;
  for (const Archive::Entry& entry : package.archive->entries()) {
    absl::string_view name = entry.name;
    if (absl::ConsumePrefix(&name, package.root + "models/") && absl::ConsumeSuffix(&name, ".json"))
      names.emplace_back(name);
  }
  package.has_other_models = names.size() > 1;
  if (names.size() == 1) return names[0];
  if (std::ranges::count(names, "model") != 0) return "model";
  if (!names.empty())
    return Invalid("the archive has ", names.size(), " programs, none of them named `model`");
  return Invalid(
      "the archive has no exported program in models/; it may hold only AOTInductor's compiled "
      "code");
}

absl::Status CheckSchema(const Package& package) {
  const auto number = [&](const char* part) {
    const Json::json_pointer pointer(absl::StrCat("/schema_version/", part));
    const bool stated =
        package.model.contains(pointer) && package.model.at(pointer).is_number_integer();
    return stated ? package.model.at(pointer).get<int64_t>() : -1;
  };
  if (number("major") == kSchemaMajor) return absl::OkStatus();
  if (number("major") < 0) return Invalid(package.model_path, " states no schema version");
  return Invalid("the program has schema version ", number("major"), ".", number("minor"),
                 ", and only ", kSchemaMajor, ".x is supported; save it again with PyTorch 2.13");
}

}  // namespace

absl::StatusOr<std::shared_ptr<Package>> OpenPackage(const std::string& path) {
  auto package = std::make_shared<Package>();
  package->devices.push_back({{"type", "cpu"}, {"index", nullptr}});
  ASSIGN_OR_RETURN(package->archive, Archive::Open(path));
  RETURN_IF_ERROR(FindRoot(*package));
  ASSIGN_OR_RETURN(const std::string name, FindModel(*package));
  package->model_path = absl::StrCat("models/", name, ".json");
  ASSIGN_OR_RETURN(package->model, ReadJson(*package, package->model_path));
  RETURN_IF_ERROR(CheckSchema(*package));

  for (const auto& [store, kind] :
       {std::pair(package->stores.data(), "weights"), {&package->stores[1], "constants"}}) {
    store->folder = absl::StrCat("data/", kind, "/");
    if (package->archive->Find(absl::StrCat(package->root, store->folder, name, ".pt")) !=
        nullptr) {
      return Invalid("the ", kind,
                     " are one pickle, as PyTorch 2.8 wrote them; save the program again with a "
                     "newer PyTorch");
    }
    store->config_path = absl::StrCat(store->folder, name, "_", kind, "_config.json");
    ASSIGN_OR_RETURN(Json file, ReadJson(*package, store->config_path));
    if (!file.contains("config") || !file["config"].is_object())
      return Invalid(store->config_path, " has no `config`");
    store->config = std::move(file["config"]);
  }
  return package;
}

std::string StateName(const Json& spec) {
  for (const std::string kind : {"parameter", "buffer", "tensor_constant"}) {
    if (spec.contains(kind)) return spec.at(kind).at(kind + "_name");
  }
  return "";
}

std::string Explain(const Json::exception& error) {
  const absl::string_view message = error.what();
  return std::string(message.substr(message.find("] ") + 2, kMaxExplanation));
}

}  // namespace tautomer::internal::pt2
