"""What is found by name and loaded late: runtimes, plug-ins and optional packages."""
