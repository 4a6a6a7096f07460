"""The farm's Celery worker: it claims a job, calls the core, and sends the result. None of it is public Python."""
