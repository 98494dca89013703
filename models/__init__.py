"""Text to topics. A plain library: no HTTP, database or Celery."""
