"""Does an agent with default settings notice drift in uploads and bad parts, and stay quiet otherwise?

In a PHOTOS folder, a picture's class is the name of its folder at --depth, counting from 0.
"""

import click
import torch

from benchmarks.drift import draws, parts, speed, uploads


@click.group(help=__doc__, commands=[uploads.uploads, uploads.classes, draws.draws, parts.parts, speed.speed])
def main():
    torch.set_num_threads(1)


if __name__ == "__main__":
    main()
