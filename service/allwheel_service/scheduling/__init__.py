"""The life of a job: its states, its log, the workers that can run it, and its way to them."""
