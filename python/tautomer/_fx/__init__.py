"""The bridge between live FX graphs and the library. Importing it imports PyTorch."""
