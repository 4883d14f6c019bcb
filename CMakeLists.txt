cmake_minimum_required(VERSION 3.25)
project(Tautomer VERSION 0.1.0 LANGUAGES CXX)

option(TAUTOMER_BUILD_CLI "Build optimize-egraph" ${PROJECT_IS_TOP_LEVEL})
option(TAUTOMER_INSTALL "Declare the install rules" ${PROJECT_IS_TOP_LEVEL})
option(TAUTOMER_BUILD_FUZZERS "Build the fuzzers, which need Clang" OFF)
option(TAUTOMER_BUILD_TESTS "Build the tests" OFF)
option(TAUTOMER_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(TAUTOMER_BUILD_PYTHON "Build the Python extension" OFF)
option(TAUTOMER_WARNINGS_AS_ERRORS "Fail the build on any warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/targets.cmake)
if(SKBUILD)
  include(cmake/missing_packages.cmake)
endif()
find_package(absl REQUIRED)

# Each folder may use only those above it.
add_subdirectory(egraph)
add_subdirectory(ir)
add_subdirectory(cost)
add_subdirectory(rewrites)
add_subdirectory(optimizer)
add_subdirectory(backends)
add_subdirectory(formats)

# Everything that the headers in include/tautomer declare.
add_library(tautomer INTERFACE)
add_library(Tautomer::tautomer ALIAS tautomer)
target_link_libraries(tautomer INTERFACE Tautomer::optimizer Tautomer::io Tautomer::report
                                         Tautomer::egraph)

if(TAUTOMER_BUILD_CLI)
  add_subdirectory(cli)
endif()

if(TAUTOMER_INSTALL)
  include(cmake/install.cmake)
endif()

if(TAUTOMER_BUILD_TESTS OR TAUTOMER_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()

if(TAUTOMER_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(TAUTOMER_BUILD_BENCHMARKS)
  add_subdirectory(bench/egraph)
  add_subdirectory(bench/greedy)
  add_subdirectory(bench/optimizer)
endif()

if(TAUTOMER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
