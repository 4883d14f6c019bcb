find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)

tautomer_library(pt2
  PUBLIC Tautomer::ir
  PRIVATE Tautomer::aten PkgConfig::libzip $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
