cimport cython

@cython.locals(rest=double)
cpdef tuple restore(long long which, double a, double b, double c)
