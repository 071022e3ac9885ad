cimport cython


@cython.final
cdef class Counters:
    cdef public long long bytes_sent, datagrams_sent, largest_sent, datagrams_lost
    cdef public long long bytes_received, datagrams_received, largest_received
    cdef public object drops

    cpdef sent(self, long long size)
    cpdef received(self, long long size)
