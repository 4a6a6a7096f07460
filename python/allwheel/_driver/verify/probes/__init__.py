"""Scripts that are started by path in a process of their own. They import nothing of the driver."""
