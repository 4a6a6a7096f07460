"""The command line. Modules here import their heavy parts inside commands, so that --help stays quick."""
