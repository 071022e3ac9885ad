"""What one end does with records that no trionet would send."""

from random import Random

import cbor2
import pytest
from test_requests import GAME, Buy

from trionet import Limits
from trionet._errors import MalformedError
from trionet._schema.game import schema_of
from trionet._session.codec import MessageCodec
from trionet._session.requests import Requests

CODEC = MessageCodec(schema_of(GAME).messages, Limits())
BUY = CODEC.encode(Buy(), request=True)


def test_a_peer_that_never_gives_up_cannot_grow_the_table():
    requests = Requests()
    with pytest.raises(MalformedError, match="too many requests"):
        for number in range(256 * CODEC.stream_count + 1):
            requests.receive_untrusted(cbor2.dumps([-1, number, BUY.data]), BUY.stream, CODEC)


def test_a_request_with_no_number_and_a_reply_of_another_type_are_malformed():
    requests = Requests()
    asked, _ = requests.ask(Buy, BUY, bytes)
    with pytest.raises(MalformedError, match="came as a plain message"):
        requests.receive_untrusted(BUY.data, BUY.stream, CODEC)
    with pytest.raises(MalformedError, match="wrong type for Buy"):
        requests.receive_untrusted(cbor2.dumps([-2, asked.number, b"\x81\x03"]), BUY.stream, CODEC)


def test_any_other_record_is_taken_or_malformed():
    random, outcomes = Random(1), set()
    odd = [*range(-6, 3), 2**63, None, "", b"", b"\xff\x1b", BUY.data, b"\x82\x04\x07", [], True]
    for _ in range(3000):
        requests = Requests()
        asked, _ = requests.ask(Buy, BUY, bytes)
        items = [random.randrange(-6, 0), random.choice([1, *odd[:10]]), random.choice(odd)]
        try:
            requests.receive_untrusted(cbor2.dumps(items), random.choice([2, 3]), CODEC)
            outcomes.add(type(asked.outcome).__name__)
        except MalformedError:
            outcomes.add("malformed")
    assert outcomes == {"NoneType", "Receipt", "Refused", "Unanswered", "malformed"}
