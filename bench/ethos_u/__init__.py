"""Tautomer on Arm's NPUs, by Vela's estimates and TOSA's reference model."""
