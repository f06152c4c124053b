"""Builds the C extension. Where that fails, procprof installs without it."""

import os
import sys
from glob import glob

from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension(
            "procprof._native",
            sources=sorted(glob("procprof/agent/csrc/*.c")),
            depends=sorted(glob("procprof/agent/csrc/*.h")),
            extra_compile_args=["/std:c11"] if os.name == "nt" else ["-fvisibility=hidden"],
            # It is sent to every process of a cluster, so it is kept small.
            extra_link_args=["-s"] if sys.platform == "linux" else [],
            optional=not os.environ.get("PROCPROF_REQUIRE_TRACE"),
        )
    ]
)
