"""The optimizer alone, on graphs in files: against greedy passes, and at scale."""
