cimport cython

from trionet._link.link cimport Link


@cython.final
cdef class ServerEndpoint:
    cdef readonly object counters, gate, port, receiver, sender
    cdef readonly dict links
    cdef public object accepting, admission
    cdef object _failures, _host, _settings, _socket
    cdef dict _last_words

    @cython.locals(link=Link, now=double, parsed=list, touched=dict)
    cpdef _on_batch(self, batch)
