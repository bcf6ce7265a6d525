import os

# Before any numeric import: results are bit-identical only with one BLAS thread.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

from hypothesis import settings  # noqa: E402

pytest_plugins = ["tests.servers", "tests.cluster"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40)
settings.load_profile("seeded")
