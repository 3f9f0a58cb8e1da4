# Raw memory that may be resized without the GIL, and that tracemalloc sees.

cdef extern from "Python.h":
    void* PyMem_RawRealloc(void* block, size_t size) noexcept nogil
    void free_block "PyMem_RawFree"(void* block) noexcept nogil

cdef extern from *:
    """
    #ifdef __linux__
      #include <sys/mman.h>
      #include <unistd.h>
    #endif
    static inline void cb_ask_for_huge_pages(void* block, size_t size) {
    #ifdef MADV_HUGEPAGE
      size_t before = (size_t)block % sysconf(_SC_PAGESIZE);
      madvise((char*)block - before, before + size, MADV_HUGEPAGE);
    #endif
    }
    """
    # Filling fresh memory is mostly page faults, and several times quicker with fewer of them.
    void ask_for_huge_pages "cb_ask_for_huge_pages"(void* block, size_t size) noexcept nogil

cdef enum:
    HUGE_PAGE = 1 << 21
    LARGE_BLOCK = 1 << 22  # from this size on, huge pages are worth asking for


cdef inline int resize_block(void* address_of_pointer, size_t size) except -1 nogil:
    """Resize the block that a pointer (possibly NULL) owns. On failure it is left as it was."""
    cdef void* block = PyMem_RawRealloc((<void**>address_of_pointer)[0], size)
    if block == NULL:
        raise MemoryError()
    if size >= LARGE_BLOCK:
        ask_for_huge_pages(block, size)
    (<void**>address_of_pointer)[0] = block
    return 0
