"""Builds the trace engine's extension. Where that fails, procprof installs without it."""

import os
from glob import glob

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "procprof._native",
            sources=sorted(glob("procprof/agent/csrc/*.c")),
            depends=sorted(glob("procprof/agent/csrc/*.h")),
            extra_compile_args=["/std:c11"] if os.name == "nt" else ["-fvisibility=hidden"],
            optional=not os.environ.get("PROCPROF_REQUIRE_TRACE"),
        )
    ]
)
