find_package(nlohmann_json REQUIRED)

tautomer_library(report PUBLIC Tautomer::ir PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
