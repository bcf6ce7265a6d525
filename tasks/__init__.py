"""The analyses: each has a spec, a plan and steps. Pure: no SQL, no Celery."""
