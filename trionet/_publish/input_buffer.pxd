cimport cython


@cython.final
cdef class InputBuffer:
    cdef readonly object current
    cdef readonly long long applied, missed
    cdef public long long floor
    cdef object _kind, _held
    cdef dict _waiting
    cdef double _rate, _least_early
    cdef long long _tick, _newest, _held_since, _tightest

    @cython.locals(
        newest=cython.longlong, tick=cython.longlong, first=cython.longlong, age=cython.longlong,
        lags=tuple, plains=tuple, early=double,
    )
    cpdef receive_untrusted(self, body, double now)

    @cython.locals(due=list, number=cython.longlong)
    cpdef advance(self, long long tick)
