"""A back end that Triton finds by its entry point. It does nothing until it is asked for.

`driver` runs kernels on the CPU, with the host's tensors. `compiler` can put ours in the place of LLVM's back end.
"""

# Triton imports both modules while it is itself imported, and has to find them whole.
import triton  # noqa: F401
