cimport cython

cdef object _nonce


@cython.final
cdef class Cipher:
    cdef object _key, _made

    cdef _aead(self)
    cpdef seal(self, number, plaintext, bound_to=*)
    cpdef open(self, number, sealed, bound_to=*)
