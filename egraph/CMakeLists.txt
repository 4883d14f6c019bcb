find_package(Boost REQUIRED)
find_package(nlohmann_json REQUIRED)

tautomer_library(egraph
  PUBLIC absl::function_ref absl::inlined_vector absl::span absl::statusor absl::strings absl::time
  PRIVATE absl::flat_hash_map absl::flat_hash_set $<BUILD_INTERFACE:Boost::headers>
          $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
