"""Reading tables as people save them, and a command's output folder."""
