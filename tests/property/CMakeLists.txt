tautomer_test(property Tautomer::tautomer)
target_compile_definitions(property_test PRIVATE TAUTOMER_EXAMPLES="${Tautomer_SOURCE_DIR}/examples")
