tautomer_test(report Tautomer::report)
