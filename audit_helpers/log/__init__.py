"""Every test asks: does this measure change with this state, in this group, holding these controls fixed?

Each measure, style, state and control is one frozen record here, with its name, its words for the report, its
unit and how it is computed. The estimator, the verdicts, the corrections, the monitor and the charts read these
records, and keep no lists of their own.
"""
