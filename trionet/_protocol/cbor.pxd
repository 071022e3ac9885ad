cdef list _idle_decoders
cdef Py_ssize_t _LARGEST_KEPT

cpdef decode_untrusted(data)
