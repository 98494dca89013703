"""The job queue. A job's row is the source of truth; a broker message only notifies a worker."""
