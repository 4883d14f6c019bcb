# What find_package(Tautomer) reads. The libraries are static, so their dependencies come along.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(ICU COMPONENTS uc)
find_dependency(tomlplusplus)
find_dependency(Protobuf)
find_dependency(ONNX)
find_dependency(PkgConfig)
pkg_check_modules(libzip REQUIRED QUIET IMPORTED_TARGET libzip)

include(${CMAKE_CURRENT_LIST_DIR}/TautomerTargets.cmake)
