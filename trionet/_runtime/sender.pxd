cimport cython

from trionet._link.link cimport Link

cdef double inf, COARSE


@cython.final
cdef class Sender:
    cdef public double spent
    cdef object _now, _send, _on_ended, _signal
    cdef list _heap
    cdef dict _soon
    cdef long long _count, _tidy_at
    cdef double _sleeping_until

    cpdef soon(self, Link link)
    @cython.locals(link=Link, now=double)
    cpdef flush(self, links)
    cdef _schedule(self, Link link, double deadline, double now)
    cdef _wake(self)
