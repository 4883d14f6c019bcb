tautomer_test(property Tautomer::tautomer)
target_compile_definitions(property_test PRIVATE TAUTOMER_EXAMPLES="${Tautomer_SOURCE_DIR}/examples")
# The linker takes inline functions from these objects first, so unoptimized ones slow the library.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  target_compile_options(property_test PRIVATE -O2)
endif()
target_compile_definitions(property_test PRIVATE TAUTOMER_SOURCE="${Tautomer_SOURCE_DIR}")
