tautomer_test(optimizer Tautomer::optimizer)
target_compile_definitions(optimizer_test PRIVATE TAUTOMER_EXAMPLES="${Tautomer_SOURCE_DIR}/examples")
