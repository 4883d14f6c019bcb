find_package(tomlplusplus REQUIRED)

tautomer_library(cost PUBLIC Tautomer::ir PRIVATE tomlplusplus::tomlplusplus)
