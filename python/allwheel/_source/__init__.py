"""From a folder or an archive to a project."""
