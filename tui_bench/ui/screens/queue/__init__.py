"""The home screen: jobs, the chosen one's log, and the devices."""
