# The built-in profiles become string literals.
file(GLOB profiles CONFIGURE_DEPENDS */profile.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${profiles})
set(rows "")
foreach(profile IN LISTS profiles)
  cmake_path(GET profile PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  file(READ ${profile} text)
  string(APPEND rows "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_profiles.inc CONTENT "@rows@" @ONLY)

tautomer_library(backends PUBLIC Tautomer::cost)
target_include_directories(tautomer_backends PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# A program that optimizes can name a built-in back end.
target_link_libraries(tautomer_optimizer INTERFACE Tautomer::backends)
