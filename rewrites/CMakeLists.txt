# The built-in rule sets become string literals.
file(GLOB sets CONFIGURE_DEPENDS rules/*.rules ${Tautomer_SOURCE_DIR}/backends/*/*.rules)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sets})
set(rows "")
foreach(set IN LISTS sets)
  cmake_path(GET set STEM name)
  file(READ ${set} text)
  string(APPEND rows "{\"${name}\", R\"rules(${text})rules\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_rules.inc CONTENT "@rows@" @ONLY)

tautomer_library(rewrites PUBLIC Tautomer::cost Tautomer::egraph absl::node_hash_map)
target_include_directories(tautomer_rewrites PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
