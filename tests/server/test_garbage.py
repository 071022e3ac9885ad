"""A real server puts off full garbage collections, but not for ever, and only while it runs."""

import gc
import sys
from collections import deque

import pytest
import trio

import trionet
from trionet._io import garbage

pytestmark = pytest.mark.skipif(not gc.get_threshold()[2], reason="this collector is incremental")


async def stay(conn):
    await trio.sleep_forever()


def serving():
    return trionet.serve(trionet.Game(), stay, port=0)


def full_collections():
    return gc.get_stats()[2]["collections"]


def churn(count, *, cyclic):
    """Makes lists that live long enough to reach the oldest generation."""
    recent = deque(maxlen=2)
    for _ in range(count // 20_000):
        recent.append(lists := [[] for _ in range(20_000)])
        for each in lists if cyclic else ():
            each.append(each)


async def test_objects_that_are_freed_anyway_bring_on_no_full_collection():
    async with serving():
        before = full_collections()
        churn(1_000_000, cyclic=False)
        assert full_collections() == before


async def test_cyclic_garbage_is_collected_once_the_heap_has_doubled(monkeypatch):
    monkeypatch.setattr(garbage, "LEAST_GROWTH", 0)
    async with serving():
        blocks, before, most = sys.getallocatedblocks(), full_collections(), 0
        for _ in range(blocks // 100_000 + 4):
            churn(100_000, cyclic=True)
            most = max(most, sys.getallocatedblocks())
        assert full_collections() > before
        assert most < 2 * blocks + 400_000


async def test_the_last_server_to_stop_puts_the_collector_back():
    usual, callbacks = gc.get_threshold(), gc.callbacks.copy()
    async with serving():
        async with serving():
            pass
        assert gc.get_threshold() != usual
    assert (gc.get_threshold(), gc.callbacks) == (usual, callbacks)


async def test_the_programs_own_thresholds_stay():
    usual = gc.get_threshold()
    try:
        async with serving():
            gc.set_threshold(5000, 20, 30)
            gc.collect()
        assert gc.get_threshold() == (5000, 20, 30)
    finally:
        gc.set_threshold(*usual)
