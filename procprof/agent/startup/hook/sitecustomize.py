"""Start the agent, then run the `sitecustomize` that this one hides. Any Python can parse this."""

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
AGENT = os.path.dirname(os.path.dirname(HERE))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]

if os.environ.get("PROCPROF_SPOOL") and tuple(sys.version_info) >= (3, 10):
    import importlib
    import importlib.util

    # Under a name of its own: this environment may have another procprof, or none.
    spec = importlib.util.spec_from_file_location("_procprof_agent", AGENT + "/__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(spec.name + ".startup.lifetime").record(os.environ["PROCPROF_SPOOL"])
elif os.environ.get("PROCPROF_SPOOL"):
    sys.stderr.write("procprof: " + sys.executable + " is older than 3.10, and is not profiled\n")

this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if "sitecustomize" not in str(error):
        raise
finally:
    sys.modules.setdefault("sitecustomize", this)
