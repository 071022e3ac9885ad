cimport cython
from libc cimport math

ctypedef long long whole

cdef whole FLOAT, ROTATION, INT, BOOL, ENUM

cdef whole _nearest(double number) noexcept


@cython.final
cdef class Quantiser:
    cdef const whole[::1] _firsts, _members, _ints
    cdef const whole[:, ::1] _wholes
    cdef const double[:, ::1] _floats
    cdef const double[::1] _reals
    cdef whole[::1] _frame
    cdef double _rotation_scale
    cdef whole _count, _places

    @cython.locals(
        cell=whole, number=whole, capacity=whole, column=whole, field=whole, kind=whole,
        width=whole, good=bint,
    )
    cpdef bint quantise(self, const whole[::1] ints, const double[::1] reals, whole[::1] frame)

    @cython.locals(
        scale=double, low=double, high=double, value=double, first_step=whole, last_step=whole,
        row=whole, place=whole, item=whole,
    )
    cdef bint _round(self, whole field, whole width, whole cell, whole column) noexcept

    @cython.locals(
        low=double, high=double, x=double, y=double, z=double, w=double, xx=double, yy=double,
        zz=double, ww=double, squares=double, scale=double, row=whole, at=whole, place=whole,
        late=whole, which=whole,
    )
    cdef bint _turn(self, whole field, whole cell, whole column) noexcept

    @cython.locals(kind=whole, low=whole, high=whole, row=whole, place=whole, item=whole, value=whole)
    cdef bint _copy(self, whole field, whole width, whole cell, whole column) noexcept

    @cython.locals(first=whole, index=whole)
    cdef bint _is_member(self, whole field, whole value) noexcept
