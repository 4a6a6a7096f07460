"""The container runner: `runner` opens a `session`, which makes a job's `job_containers`."""
