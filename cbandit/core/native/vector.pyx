"""Choose the build of the array loops that suits the processor. CBANDIT_SIMD=0 turns AVX2 off.

The choice is made here, in a module built for any processor, because even the start-up code of
an AVX2 module may use its instructions.
"""

import os
from importlib import import_module

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64) && !defined(_M_ARM64EC)
    #include <intrin.h>
    #include <immintrin.h>
    static int cbandit_has_avx2(void) {
        const int xsave_and_avx = 3 << 27, wide_registers_saved = 6, avx2 = 1 << 5;
        int registers[4];
        __cpuid(registers, 0);
        if (registers[0] < 7) return 0;
        __cpuid(registers, 1);
        if ((registers[2] & xsave_and_avx) != xsave_and_avx) return 0;
        if ((_xgetbv(0) & wide_registers_saved) != wide_registers_saved) return 0;
        __cpuidex(registers, 7, 0);
        return (registers[1] & avx2) != 0;
    }
    #elif defined(__GNUC__) && defined(__x86_64__)
    #define cbandit_has_avx2() (__builtin_cpu_supports("avx2") != 0)
    #else
    #define cbandit_has_avx2() 0
    #endif
    """
    bint has_avx2 "cbandit_has_avx2"()


cdef str BASELINE = "cbandit.core.native.vector_kernels"
cdef str AVX2 = "cbandit.core.native._vector_kernels_avx2"

uses_avx2 = os.environ.get("CBANDIT_SIMD") != "0" and has_avx2()

cdef const Kernels* chosen = <const Kernels*>PyCapsule_GetPointer(
    import_module(AVX2 if uses_avx2 else BASELINE).capsule, "cbandit.Kernels"
)


cdef const Kernels* kernels() noexcept nogil:
    return chosen
