cimport cython


@cython.final
cdef class RenderClock:
    cdef object _fixed, _needs
    cdef double _interval, _adaptive, _span_ends, _newest, _read_at, _rendered, _goal, _delay

    cpdef double time(self, double now)
