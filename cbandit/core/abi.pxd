# Cython looks this class up when a module that cimports cbandit is imported, and abi.py answers
# only to its own version. Cython alone would not notice reordered fields or methods.

cdef extern from "Python.h":
    ctypedef class cbandit.core.abi.version_2 [object PyObject]:
        pass
