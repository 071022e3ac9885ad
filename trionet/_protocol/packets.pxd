cdef dict _DATAGRAMS
cdef list _PAYLOADS

cpdef parse_datagram(data)
cpdef parse_payload(plaintext)
