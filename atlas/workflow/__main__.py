"""Snakemake's own command, with our logger plugin. The runner starts it.

The plugin is added after parsing, because --logger would replace a user's or a profile's own.
"""

import atexit
import gc
import sys

PLUGIN = "audio-atlas"

# Most objects here are the libraries' own, which are never garbage.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

from snakemake.cli import args_to_api, parse_args  # noqa: E402
from snakemake.exceptions import print_exception  # noqa: E402
from snakemake_interface_logger_plugins.registry import LoggerPluginRegistry  # noqa: E402

from atlas.workflow import logger  # noqa: E402

try:
    parser, arguments = parse_args(None)
    LoggerPluginRegistry().register_plugin(PLUGIN, logger)
    arguments.logger = [*arguments.logger, PLUGIN]
    sys.exit(0 if args_to_api(arguments, parser) else 1)
except Exception as error:
    print_exception(error)
    sys.exit(1)
