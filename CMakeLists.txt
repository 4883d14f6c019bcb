cmake_minimum_required(VERSION 3.25)
project(Tautomer VERSION 0.1.0 LANGUAGES CXX)

option(TAUTOMER_BUILD_TESTS "Build the tests" OFF)
option(TAUTOMER_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(TAUTOMER_BUILD_PYTHON "Build the Python extension" OFF)
option(TAUTOMER_WARNINGS_AS_ERRORS "Fail the build on any warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/targets.cmake)
find_package(absl REQUIRED)

add_subdirectory(src)

if(TAUTOMER_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(TAUTOMER_BUILD_BENCHMARKS)
  add_subdirectory(bench/egraph)
endif()

if(TAUTOMER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
