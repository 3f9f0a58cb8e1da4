"""The passes over arms again, compiled for AVX2."""

include "bulk_kernels.pyx"
