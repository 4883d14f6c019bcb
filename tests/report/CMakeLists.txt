tautomer_test(report Tautomer::report Tautomer::optimizer)
