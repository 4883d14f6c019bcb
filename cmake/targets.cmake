# How every target of the project is declared.

# Gives `target` the project's language level, warnings and include paths.
function(tautomer_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Contracting a * b + c into one instruction would change the interpreter's rounding.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           -ffp-contract=off)
  # GCC reports Abseil's InlinedVector falsely once it can inline across files.
  if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized)
  endif()
  # Clang 19 reports a deprecated call inside libstdc++ 12's stable_sort.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${Tautomer_SOURCE_DIR}/include>
                                       PRIVATE ${Tautomer_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    COMPILE_WARNING_AS_ERROR ${TAUTOMER_WARNINGS_AS_ERRORS})
endfunction()

# Declares `Tautomer::<name>` from the sources in and below the current folder.
# The other arguments go to target_link_libraries.
function(tautomer_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(tautomer_${name} STATIC ${sources})
  add_library(Tautomer::${name} ALIAS tautomer_${name})
  set_target_properties(tautomer_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(GLOBAL APPEND PROPERTY TAUTOMER_LIBRARIES tautomer_${name})
  tautomer_configure(tautomer_${name})
  target_link_libraries(tautomer_${name} ${ARGN})
endfunction()

# Declares the GoogleTest program `<name>_test` from the sources in and below the current folder.
# The other arguments are the libraries that it links.
function(tautomer_test name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  tautomer_configure(${name}_test)
  target_include_directories(${name}_test PRIVATE ${Tautomer_SOURCE_DIR}/tests)
  # Optimizing GoogleTest's macros takes longer than running them.
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST)
endfunction()

# Writes a row {"name", "text"} for each file that matches a pattern. A file called `profile` has
# the name of its folder.
function(tautomer_embed output)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(rows "")
  foreach(file IN LISTS files)
    string(REGEX REPLACE "/profile\\.toml$" "" named ${file})
    cmake_path(GET named STEM name)
    file(READ ${file} text)
    string(APPEND rows "{\"${name}\", R\"text(${text})text\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${output} CONTENT "@rows@" @ONLY)
endfunction()
