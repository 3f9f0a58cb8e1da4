"""The array loops again: setup.py compiles a module whose name ends in _avx2 for AVX2."""

include "vector_kernels.pyx"
