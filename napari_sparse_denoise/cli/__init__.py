"""The ``sparse-denoise`` command."""

import click

from .demo import demo


@click.group(commands=[demo])
@click.version_option(package_name="napari-sparse-denoise")
def main() -> None:
    """Denoise microscopy and medical images with learned sparse dictionaries."""
