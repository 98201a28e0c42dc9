"""Operating system services: files, locks, threads and processes."""
