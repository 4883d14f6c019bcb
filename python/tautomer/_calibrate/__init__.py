"""Fits a profile to a machine, a device or Vela. Needs the `calibrate` extra."""
