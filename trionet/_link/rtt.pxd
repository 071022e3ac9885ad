cimport cython

cdef double inf, MINIMUM_WINDOW, LONGEST_HOLD, PROOF


@cython.final
cdef class RoundTrip:
    cdef readonly double smoothed, latest, minimum, variation, jitter, raw, serialization
    cdef readonly bint measured
    cdef double _newer_minimum, _window_ends, _doubted_since

    cpdef bint add(self, double sample, double now)
