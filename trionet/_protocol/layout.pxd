cimport cython

from trionet._protocol.rotation cimport restore

cdef double _SLOW


@cython.final
cdef class Rows:
    cdef readonly object numbers
    cdef long long[::1] view
    cdef Py_ssize_t width

    cpdef row(self, Py_ssize_t row)

    @cython.locals(first=Py_ssize_t, other_first=Py_ssize_t, column=Py_ssize_t)
    cdef bint same(self, Py_ssize_t row, Rows other, Py_ssize_t other_row)


@cython.final
cdef class Layout:
    cdef readonly object index, schema, entity, box_count
    cdef readonly bint for_owner, has_references
    cdef readonly dict boxed
    cdef readonly list required, source_columns, columns, fields, smooth, limits, members
    cdef bint _is_3d
    cdef list _box_names, _floats, _readers
    cdef dict _blank
    cdef double _position_scale, _angle_scale

    @cython.locals(rows=Rows)
    cpdef dict values(self, entity_id, row, tuple boxes)

    @cython.locals(
        values=dict, slow=bint, largest=cython.longlong, m=Py_ssize_t, n=Py_ssize_t,
        i=double, j=double, k=double, di=double, dj=double, dk=double,
        first=Py_ssize_t, width=Py_ssize_t, c=Py_ssize_t, number=Py_ssize_t,
    )
    cdef dict between(
        self, id, Rows a, Py_ssize_t a_row, Rows b, Py_ssize_t b_row, tuple boxes, double share
    )

    @cython.locals(m=Py_ssize_t, n=Py_ssize_t, scale=double, x=double, y=double)
    cdef tuple position(self, Rows a, Py_ssize_t a_row, Rows b, Py_ssize_t b_row, double share)


cpdef bint is_jump(tuple a, tuple b) except -1
