"""The commands. An option reaches the library's argument of its name through ``Job.call``."""
