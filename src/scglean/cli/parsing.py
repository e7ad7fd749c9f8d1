"""An option that takes one value may be given once. The parser would keep the last without a word."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class OnceEach(TyperCommand):
    """A command that refuses a repeated option, unless the option collects a list."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(args=list(args))[2]
        for option, n_times in Counter(given).items():
            if n_times == 1 or not isinstance(option, TyperOption) or option.multiple:
                continue
            spellings = set(args).intersection([*option.opts, *option.secondary_opts])
            if not option.is_flag or (
                spellings & set(option.opts) and spellings & set(option.secondary_opts)
            ):
                ctx.fail(f"{option.opts[0]} is given {n_times} times, but takes one value. Give it once.")
        return super().parse_args(ctx, args)
