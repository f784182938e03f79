#!/usr/bin/env python
"""The `gpufolio` command, run from a checkout."""

from portal.cli import main

if __name__ == "__main__":
    main()
