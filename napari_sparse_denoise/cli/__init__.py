"""The ``sparse-denoise`` command."""

import io
import sys
from importlib import import_module
from typing import Any

import click

# Each command's module is imported only to run it, which keeps --help quick.
_COMMANDS = {
    "run": "Denoise files or folders.",
    "fit": "Measure and learn from an image or a folder, and save that as a model.",
    "noise": "Say what noise an image has.",
    "check": "Say what denoising did to an image or a folder, with no ground truth.",
    "record": "Say how a result was made, in words or as Python.",
    "demo": "Open napari with a noisy sample and the denoising panel.",
}


class _Commands(click.Group):
    def main(self, *args: Any, **keywords: Any) -> Any:
        # A pipe on Windows has no σ, and a file's name may fit no encoding.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **keywords)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> Any:
        return getattr(import_module(f".{name}", __name__), name) if name in _COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        """Give every error as one line."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            error.ctx = None
            raise
        except KeyboardInterrupt:
            click.echo("\nStopped. Run it again to go on.", err=True)
            sys.exit(130)
        except (ImportError, MemoryError, OSError, TypeError, ValueError) as error:
            raise click.ClickException(one_line(with_flags(str(error) or repr(error)))) from None


def with_flags(message: str) -> str:
    """Advice in the command's own words."""
    for words, advice in (
        ("allow overwrite", "add --overwrite"),
        ("turn off check_noise", "add --no-check-noise"),
        ("keep an 8 or 16-bit type", "add --keep-type for 8 or 16-bit input"),
        ("leave keep_type off", "leave out --keep-type"),
        ("choose the dataset from", "give --dataset one of"),
    ):
        message = message.replace(words, advice)
    return message


def one_line(text: object) -> str:
    """Text that cannot move a terminal's cursor or start a line, whatever a file is named."""
    return "".join(c if c.isprintable() else " " for c in str(text))


@click.group(cls=_Commands)
@click.version_option(package_name="napari-sparse-denoise")
def main() -> None:
    """Denoise microscopy and medical images, with no clean reference, GPU or tuning."""
