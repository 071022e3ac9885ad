cimport cython

cdef double inf
cdef long long ACK_EVERY


@cython.final
cdef class Window:
    cdef readonly long long largest
    cdef readonly object missing
    cdef object _span, _mask

    @cython.locals(ahead=object)  # it is the width of shifts beyond 64 bits
    cpdef bint add(self, long long number)


@cython.final
cdef class Acks:
    cdef Window _window
    cdef double _arrived, due
    cdef long long _owed

    cdef accept(self, long long number, double arrived, double due)
    cdef bint overdue(self)
    cdef take(self, double now)
