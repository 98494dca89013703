"""The Celery worker. Its task supervises a job process, which does the computation."""
