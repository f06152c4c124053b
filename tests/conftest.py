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
