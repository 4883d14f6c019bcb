tautomer_test(cost Tautomer::backends)
