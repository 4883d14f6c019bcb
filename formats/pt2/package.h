// A .pt2 archive with its JSON parsed: what the reader starts from and the writer goes back to.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/pt2/archive.h"
#include "formats/pt2/schema.h"

namespace tautomer::internal::pt2 {

struct Package {
  // The weights, or the constants. Paths are below the root.
  struct Store {
    std::string folder;
    std::string config_path;
    // From a tensor's qualified name to its file and its metadata.
    Json config;
  };

  std::shared_ptr<const Archive> archive;
  // The folder that holds everything, with its slash; or nothing.
  std::string root;
  std::string model_path;
  // The archive has further programs, which may share files with this one.
  bool has_other_models = false;
  // False once an input has another type than its example.
  bool keeps_examples = true;
  Json model;
  std::array<Store, 2> stores;
  // Filled in as tensors are decoded.
  std::vector<Json> devices;

  const Json& module() const { return model.at("graph_module"); }
  const Json& graph() const { return module().at("graph"); }
};

// Says what the file is, if it is some other archive.
absl::StatusOr<std::shared_ptr<Package>> OpenPackage(const std::string& path);

// The qualified name of the parameter, buffer or constant that an input spec stands for, or "".
std::string StateName(const Json& spec);

// The message without its code, and cut short.
std::string Explain(const Json::exception& error);

}  // namespace tautomer::internal::pt2
