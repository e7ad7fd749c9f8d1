"""What every call does besides its method: checks of arguments, messages, progress, threads."""
