import os

from hypothesis import HealthCheck, settings

from interpreters import python, python314

__all__ = ["python", "python314"]  # fixtures for every test

# The default is seeded and quick. Run `HYPOTHESIS_PROFILE=long pytest -k properties` by hand.
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "long", settings.get_profile("quick"), derandomize=False, max_examples=20_000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
