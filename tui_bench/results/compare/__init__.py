"""Whether two sets of results differ, by how much, and how sure that is."""
