"""The one seam to the outside: datagrams, time, waiting and randomness."""

from trionet._io.real import RealHost
from trionet._io.seam import Address, Datagram, Host, Signal, Socket

__all__ = ["Address", "Datagram", "Host", "RealHost", "Signal", "Socket"]
