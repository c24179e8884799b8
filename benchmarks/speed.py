"""Every figure of the first half of docs/performance.md, in one run."""

import overheads
import scale
import tiny_jobs

if __name__ == "__main__":
    tiny_jobs.measure()
    scale.measure()
    overheads.measure()
