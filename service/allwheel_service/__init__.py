"""The farm's service: REST API, job state, scheduler, store, index and dashboard.

None of it is public Python. `server.py` starts it, and `app.py` lists its routes.
"""
