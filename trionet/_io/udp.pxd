cimport cython

@cython.locals(batch=list, arrived=double, seconds=double, microseconds=double)
cdef list _with_arrivals(list messages, double offset, double earliest, double now)
