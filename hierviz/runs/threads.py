"""How many threads train a run. The number changes the result, so a run keeps it."""

import os

_FEW_CORES = 4


def all_cores() -> int:
    """`OMP_NUM_THREADS` if it is set, else the physical cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    import joblib  # Unlike os.cpu_count, it knows about containers' quotas and hyper-threads.

    return int(joblib.cpu_count(only_physical_cores=True))


def app_threads() -> int:
    """On few cores one is left to the pages; sharing it would stall every training thread."""
    cores = all_cores()
    return cores if cores > _FEW_CORES else max(cores - 1, 1)
