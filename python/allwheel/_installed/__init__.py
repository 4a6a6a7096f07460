"""Which of our wheels an environment holds, and a process runs. None of their code is run to find out."""
