"""A farm's workers.

`worker` takes jobs from the broker, `lease` holds one at the service, and `attempt` runs it.
`process` has what a worker's process needs of its machine.
"""
