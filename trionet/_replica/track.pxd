cimport cython

from trionet._protocol.layout cimport Layout, Rows
from trionet._replica.decode cimport PageCopy

cdef Py_ssize_t _PRUNE_BATCH


@cython.final
cdef class Track:
    cdef readonly object id
    cdef readonly Layout layout
    cdef PageCopy page
    cdef readonly list ticks, untils, tables, rows, boxes
    cdef tuple _built

    @cython.locals(until=cython.longlong)
    cpdef long long known(self)

    cdef append(self, tick, Rows table, row, tuple boxes)

    @cython.locals(history=list)
    cdef forget(self, before)

    cpdef Py_ssize_t index(self, tick)

    @cython.locals(table=Rows, row=Py_ssize_t, boxes=tuple, built=tuple)
    cpdef entity(self, Py_ssize_t index)
