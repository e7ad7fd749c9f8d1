"""The ``scglean`` command. Nothing heavy is imported until a command runs, so that help is instant."""

from scglean.cli.commands import app


def main() -> None:
    """The entry point."""
    app(prog_name="scglean")
