"""Log configuration and Prometheus metrics."""
