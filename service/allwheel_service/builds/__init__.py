"""A build's way in and out: uploads and releases that start one, and the results that end it."""
