"""Self-contained HTML pages and their text forms, from plain data. Imports no TensorFlow."""

from tfgnn_agg.reports.comparison import Comparison, write_comparison_report
from tfgnn_agg.reports.explanation import Explanation, write_explanation
from tfgnn_agg.reports.run import write_run_report

__all__ = ["Comparison", "Explanation", "write_comparison_report", "write_explanation", "write_run_report"]
