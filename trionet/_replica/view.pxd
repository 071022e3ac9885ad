cimport cython

from trionet._protocol.layout cimport is_jump
from trionet._replica.replica cimport Replica
from trionet._replica.track cimport State, Track


@cython.final
cdef class View:
    cdef Replica _replica
    cdef double _reach, _blend_ticks, _drawn
    cdef dict _guesses, _blends

    @cython.locals(
        track=Track, states=list, state=State, later=State, index=Py_ssize_t, values=dict,
        drawn=dict, guesses=dict, blends=dict, fading=bint, moving=bint, whole_tick=cython.longlong,
    )
    cdef dict _draw(self, double tick, bint positions_only)
