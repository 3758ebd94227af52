"""Files that are pushed from a URL: fetched once for each runner, before a device is taken."""
