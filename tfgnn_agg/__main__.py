"""`python -m tfgnn_agg` is the `tfgnn-agg` command."""

import sys

from tfgnn_agg.cli import main

sys.exit(main())
