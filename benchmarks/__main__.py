"""`python -m benchmarks [NAME ...]` runs the named benchmarks, or the usual ones, and prints a
table.
"""

import pkgutil
import sys
from importlib import import_module

import benchmarks

# The first two are very slow, and the others need files that are not shipped.
ONLY_WHEN_NAMED = {"mutants", "staff_hours", "request_formats", "small_model", "twilio_contract"}

known = [name for _, name, _ in pkgutil.iter_modules(benchmarks.__path__) if name[0] != "_"]
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. There are: {', '.join(known)}.")

rows = [("Benchmark", "Figure", "Measured", "Target", "CPU seconds", "Load average")]
rows += [
    (name, row.what, row.measured, row.target, f"{row.cpu_seconds:.1f}", f"{row.load:.1f}")
    for name in sys.argv[1:] or [name for name in known if name not in ONLY_WHEN_NAMED]
    for row in import_module(f"benchmarks.{name}").run()
]
widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
rows.insert(1, tuple("-" * width for width in widths))
for row in rows:
    print("|", " | ".join(map(str.ljust, row, widths)), "|")
