cimport cython

from trionet._protocol.layout cimport Layout, Rows, is_jump
from trionet._replica.replica cimport Replica
from trionet._replica.track cimport Track


@cython.final
cdef class View:
    cdef Replica _replica
    cdef double _reach, _blend_ticks, _drawn
    cdef dict _guesses, _blends
    cdef public bint leaves_predicted

    @cython.locals(
        track=Track, layout=Layout, table=Rows, ahead=Rows, boxes=tuple, later=tuple,
        values=dict, drawn=dict, guesses=dict, blends=dict, fading=bint, whole_tick=object,
        index=Py_ssize_t, row=Py_ssize_t, to=Py_ssize_t, until=double, next_tick=double,
    )
    cdef dict _draw(self, double tick, bint positions_only)
