"""ranks.py OPREG COUNT...: loads fused_adam in waves of COUNT processes, and prints their CPU."""

import resource
import subprocess
import sys

opreg, *waves = sys.argv[1:]
for count in waves:
    ranks = [subprocess.Popen([opreg, "load", "fused_adam"]) for _ in range(int(count))]
    for rank in ranks:
        assert rank.wait() == 0
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime)
