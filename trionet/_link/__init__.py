"""One encrypted path between two ends: handshake, sealing, acks and rate. No I/O.

A client's `dialer` and a server's `gate` exchange keys. Each end then has a `link`, whose `writer`
builds datagrams and whose `recovery` learns what became of them.
"""
