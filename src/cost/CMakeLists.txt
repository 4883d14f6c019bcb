find_package(tomlplusplus REQUIRED)

# The built-in profiles become string literals.
file(GLOB profiles CONFIGURE_DEPENDS profiles/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
set(rows "")
foreach(profile IN LISTS profiles)
  cmake_path(GET profile STEM name)
  file(READ ${profile} text)
  string(APPEND rows "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_profiles.inc CONTENT "@rows@" @ONLY)

tautomer_library(cost PUBLIC Tautomer::ir PRIVATE tomlplusplus::tomlplusplus)
target_include_directories(tautomer_cost PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
