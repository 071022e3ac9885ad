"""The directory on Valkey or Redis: one script, `directory.lua`, called through coredis."""

import contextlib
from collections.abc import AsyncIterator
from importlib import resources
from urllib.parse import parse_qsl, urlencode, urlsplit

import coredis
from coredis.retry import NoRetryPolicy

from trionet._fleet.records import (
    GUESS_PERIOD,
    MEMBER_LIFE,
    RESERVATION_LIFE,
    DirectoryError,
    Exchange,
    Reply,
    Report,
)

SCRIPT = resources.files(__package__).joinpath("directory.lua").read_text("utf-8")


@contextlib.asynccontextmanager
async def connected(url: str) -> AsyncIterator[Exchange]:
    async def exchange(report: Report) -> Reply:
        text = report.model_dump_json(exclude_none=True)
        reply: bytes = await script(args=[text, MEMBER_LIFE, RESERVATION_LIFE, int(GUESS_PERIOD)])
        return Reply.model_validate_json(reply)

    parts = urlsplit(url)
    # Unless told to, coredis accepts a certificate that was made out to any host.
    query = urlencode({"ssl_check_hostname": "true"} | dict(parse_qsl(parts.query)))
    scheme = parts.scheme.replace("valkey", "redis")
    url = parts._replace(scheme=scheme, query=query if scheme == "rediss" else parts.query).geturl()
    try:
        client = coredis.Redis.from_url(url, retry_policy=NoRetryPolicy(), decode_components=True)
        async with client:
            script = client.register_script(SCRIPT)
            yield exchange
    except Exception as error:  # coredis's tasks raise many kinds, and none may stop a server
        cause: BaseException = error
        while inner := getattr(cause, "exceptions", [cause.__cause__])[0]:
            cause = inner
        raise DirectoryError(str(cause) or type(cause).__name__) from None
