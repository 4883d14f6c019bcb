tautomer_test(ir Tautomer::ir)
