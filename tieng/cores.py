"""How many cores this process may use, which a cluster's scheduler may set below the machine's."""

import os

CORES = len(os.sched_getaffinity(0))
