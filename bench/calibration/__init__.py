"""Fits a profile's rates to ExecuTorch's runtime, and checks how well it then ranks programs."""
