"""The session behind a client or a connection, for tests that cheat or listen in."""

import trionet
from trionet._client.client import core_of as client_core
from trionet._server.api import core_of as server_core


def session_of(end):
    if isinstance(end, trionet.Connection):
        running = server_core(end.server).players.running.values()
        return next(tasks.session for tasks in running if tasks.public is end)
    return client_core(end).session
