"""The options that say where samples are, and how to prepare them."""

import click

from tinsmith_app.cli.commands.options import PATH, together

samples = together(
    click.option(
        "--data", type=PATH, help="Samples: an .npz with x and y, an .npy, or IDX images."
    ),
    click.option("--mean", metavar="M", help="Samples become (x - M) * S. One, or one a channel."),
    click.option("--scale", metavar="S", help="A number, a fraction such as 1/255, or a list."),
)
