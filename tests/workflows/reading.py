"""What tests read from a run."""


def figures(job):
    """Each metric's value by name; of several rows, the last one's."""
    return {metric["name"]: metric["value"] for metric in job["metrics"]}


def states(jobs):
    return [job["state"] for job in jobs.values()]


def files_in(folder):
    """What a user sees there, with its content."""
    found = (path for path in folder.rglob("*") if path.is_file() and ".tui-bench" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in found}
