"""The first three sections of docs/performance.md, in one run."""

import overheads
import scale
import tiny_jobs

if __name__ == "__main__":
    tiny_jobs.measure()
    scale.measure()
    overheads.measure()
