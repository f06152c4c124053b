import asyncio
from types import SimpleNamespace
from unittest.mock import ANY

from procprof.agent.protocol import Joined, Removed, StopWanted, TasksEnded, from_wire
from procprof.agent.servers.roster import BATCH_BYTES, Outbox, Roster


def roster_of(*names, **choices):
    outbox = Outbox()
    roster = Roster({"roles": ["worker"], "workers": [], "max_workers": None} | choices, outbox)
    for name in names:
        admit(roster, name)
    return roster, outbox


def admit(roster, name, nanny=None):
    roster.admit(f"at-{name}", SimpleNamespace(name=name, server_id=f"id-{name}", nanny=nanny))


def fetched(outbox, saved=0):
    header, payload = asyncio.run(outbox.fetch(saved, wait=0))
    return list(map(from_wire, header["messages"])), payload


def test_the_owner_hears_who_joins_and_leaves():
    roster, outbox = roster_of("a")
    roster.note_departure("at-a")
    roster.note_departure("at-stranger")
    assert fetched(outbox)[0] == [Joined("id-a", "worker", "a", "at-a"), Removed("id-a", ANY)]
    assert roster.members["id-a"]["left"]


def test_workers_are_chosen_by_name_or_address():
    roster, _ = roster_of("a", "b", "c", workers=["a", "at-c"])
    assert list(roster.tickets) == ["id-a", "id-c"]


def test_a_worker_that_leaves_makes_room_for_another():
    roster, _ = roster_of("a", "b", max_workers=1)
    roster.note_departure("at-a")
    admit(roster, "c")
    assert list(roster.members) == ["id-a", "id-c"]


def test_a_nanny_is_enrolled_once_though_its_worker_restarts():
    roster, outbox = roster_of(roles=["nanny"])
    admit(roster, "a", nanny="at-nanny")
    roster.note_departure("at-a")
    admit(roster, "b", nanny="at-nanny")
    assert fetched(outbox)[0] == [Joined("at-nanny", "nanny", "nanny of a", "at-nanny")]


def test_news_is_kept_until_it_is_saved():
    outbox = Outbox()
    outbox.post(TasksEnded(), b"one")
    outbox.post(TasksEnded(), b"two")
    assert [fetched(outbox, n)[1] for n in (0, 0, 1, 2)] == [b"onetwo", b"onetwo", b"two", b""]


def test_much_news_comes_in_batches():
    outbox = Outbox()
    outbox.post(TasksEnded(), bytes(BATCH_BYTES + 1))
    outbox.post(Removed("a", 0))
    assert len(fetched(outbox)[0]) == 1
    assert fetched(outbox, saved=1)[0] == [Removed("a", 0)]


def test_news_wakes_an_owner_who_is_waiting():
    async def wait_for_news():
        outbox = Outbox()
        asyncio.get_running_loop().call_soon(outbox.post, StopWanted())
        return await outbox.fetch(0, wait=3600)

    header, _ = asyncio.run(wait_for_news())
    assert [type(from_wire(message)) for message in header["messages"]] == [StopWanted]
