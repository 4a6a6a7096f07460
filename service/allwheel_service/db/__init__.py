"""The database: its tables, transactions and locks, and the clock that all services share."""
