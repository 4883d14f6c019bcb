tautomer_test(rewrites Tautomer::optimizer Tautomer::report)
target_compile_definitions(rewrites_test PRIVATE TAUTOMER_SOURCE="${Tautomer_SOURCE_DIR}")
