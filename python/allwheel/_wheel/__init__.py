"""Reading and writing wheels. None of a project's code runs here."""
