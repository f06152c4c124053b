import inspect
import pickle

import pytest

from procprof.agent import protocol


@pytest.mark.parametrize("kind", [*protocol.REQUESTS.values(), *protocol.NEWS.values()])
def test_a_message_travels_as_plain_types(kind):
    message = kind(*inspect.signature(kind).parameters)
    sent = pickle.dumps(protocol.to_wire(message) | {"added_later": 1})
    received = protocol.from_wire(pickle.loads(sent))
    assert b"procprof" not in sent
    assert (type(received), vars(received)) == (kind, vars(message))
