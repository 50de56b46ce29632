"""Keep a history of deliveries, and alert on a shift or a pushed process. See docs/monitor.md."""
