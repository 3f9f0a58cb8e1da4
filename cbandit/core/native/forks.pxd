# The C library's own notice of a fork. Windows has neither.

ctypedef void (*ForkHandler)() noexcept


cdef extern from *:
    """
    #ifdef _WIN32
      #define cb_at_fork(before, in_parent, in_child) 0
      #define cb_nap(microseconds) ((void)0)
    #else
      #include <pthread.h>
      #include <unistd.h>
      #define cb_at_fork pthread_atfork
      #define cb_nap usleep
    #endif
    #define cb_holds_gil() (PyThreadState_GetUnchecked() != NULL)
    """
    int at_fork "cb_at_fork"(ForkHandler before, ForkHandler in_parent, ForkHandler in_child)
    void nap "cb_nap"(unsigned microseconds) noexcept nogil
    bint holds_gil "cb_holds_gil"() noexcept nogil
