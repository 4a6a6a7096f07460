"""The farm's service: REST API, job state, scheduler, store, index and dashboard. None of it is public Python."""
