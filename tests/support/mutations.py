"""Damage a file at random, and read it with every command."""

import json

import procprof


def read_in_every_way(path, output):
    """Whether it could be read. Any failure but a ProcprofError fails the test."""
    try:
        capture = procprof.load(path)
        for result in (
            capture.info(),
            capture.top(hide="e*"),
            capture.hotspots(),
            capture.callers("*"),
        ):
            str(result), json.dumps(result.to_dict(), allow_nan=False)
        capture.graph(focus="*e*").to_dot(), capture.graph(callers_of="*f").to_mermaid()
        capture.diff(capture, per="second").graph().to_dot()
        capture.export(output / "out.folded"), capture.export(output / "out.pstat")
    except procprof.ProcprofError:
        return False
    return True


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        if chance.random() < 0.8:
            data[at] = chance.choice([chance.randrange(256), 0, 255, data[at] ^ 128, *b"r{(0cN"])
        else:
            data[at : at + chance.randrange(9)] = chance.randbytes(chance.randrange(9))
    return bytes(data)


def with_a_value_changed(value, chance):
    if isinstance(value, dict | list) and value and chance.random() < 0.95:
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = with_a_value_changed(value[key], chance)
        return value
    return chance.choice([0, 0, 1, 2, 3, -1, 2**62, 1e308, None, "", "\ud800", [], {}, True])
