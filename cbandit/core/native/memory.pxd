# Raw memory that may be resized without the GIL, and that tracemalloc sees.

cdef extern from "Python.h":
    void* PyMem_RawRealloc(void* block, size_t size) noexcept nogil
    void free_block "PyMem_RawFree"(void* block) noexcept nogil


cdef inline int resize_block(void* address_of_pointer, size_t size) except -1 nogil:
    """Resize the block that a pointer (possibly NULL) owns. On failure it is left as it was."""
    cdef void* block = PyMem_RawRealloc((<void**>address_of_pointer)[0], size)
    if block == NULL:
        raise MemoryError()
    (<void**>address_of_pointer)[0] = block
    return 0
