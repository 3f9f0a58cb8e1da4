uses_avx2: bool
