"""The commands as Python calls, one a module. `tfgnn_agg` exports each under its name."""
