"""Each module wraps one module or class of PyTorch's or Python's."""
