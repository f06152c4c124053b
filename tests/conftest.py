import signal

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.fixtures"]
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A suite started in the background inherits an ignored Ctrl-C, and would pass that on.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption(
        "--quiet-tests",
        choices=("without", "only"),
        help="narrow the selection by the `quiet` marker, whatever -m says",
    )


def pytest_collection_modifyitems(config, items):
    if choice := config.getoption("--quiet-tests"):
        quiet = [item for item in items if item.get_closest_marker("quiet")]
        others = [item for item in items if not item.get_closest_marker("quiet")]
        items[:], dropped = (quiet, others) if choice == "only" else (others, quiet)
        config.hook.pytest_deselected(items=dropped)
