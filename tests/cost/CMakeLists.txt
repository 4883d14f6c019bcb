tautomer_test(cost Tautomer::cost)
