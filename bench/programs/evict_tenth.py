"""evict_tenth.py OPREG FILL_CACHE COUNT: fills the cache, and times a gc of a tenth of it."""

import json
import subprocess
import sys
import time

opreg, fill_cache, count = sys.argv[1:]
subprocess.run([fill_cache, count], check=True)
subprocess.run([opreg, "cache", "list"], check=True, stdout=subprocess.DEVNULL)
size = json.loads(subprocess.check_output([opreg, "cache", "stats", "--json"]))["size"]
start = time.perf_counter()
subprocess.run([opreg, "cache", "gc", f"--max-size={size - size // 10}"], check=True)
print(time.perf_counter() - start)
