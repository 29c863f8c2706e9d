"""Hypothesis profiles: `quick` is seeded and small, for every run; `long` is for `make fuzz`."""

import os

from hypothesis import HealthCheck, settings

# Compiling and simulating an example takes as long as the machine's load says, so nothing is timed.
untimed = settings(deadline=None, suppress_health_check=list(HealthCheck), print_blob=True)
settings.register_profile("quick", untimed, max_examples=25, derandomize=True, database=None)
settings.register_profile(
    "long", untimed, max_examples=int(os.environ.get("FUZZ_EXAMPLES", "2000")), derandomize=False
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
