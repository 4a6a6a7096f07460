"""The package index: which files a project's page lists, and the page itself."""
