cimport cython

from trionet._protocol.layout cimport Layout, Rows
from trionet._replica.decode cimport PageCopy

cdef Py_ssize_t _PRUNE_BATCH


@cython.final
@cython.no_gc
cdef class State:
    cdef readonly long long tick, until
    cdef readonly tuple boxes
    cdef Rows table
    cdef Py_ssize_t row

    cpdef bint same_numbers(self, State other)


@cython.final
cdef class Track:
    cdef readonly object id
    cdef readonly Layout layout
    cdef readonly list states
    cdef PageCopy page
    cdef object _built
    cdef State _built_from

    @cython.locals(last=State)
    cpdef long long known(self)

    @cython.locals(last=State)
    cpdef end(self, tick)

    @cython.locals(state=State)
    cdef forget(self, long long before)

    @cython.locals(state=State, last=cython.longlong, index=cython.longlong)
    cdef Py_ssize_t index(self, long long tick)

    cdef dict between(self, State a, State b, double share)

    cpdef dict values(self, State state)

    @cython.locals(old=State)
    cpdef entity(self, State state)
