"""Fits a profile's rates to what a machine, a device or Vela measures. Needs the `calibrate` extra."""
