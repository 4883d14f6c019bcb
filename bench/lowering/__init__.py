"""Tautomer against the stock passes in ExecuTorch's lowering pipelines."""
