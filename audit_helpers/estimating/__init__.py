"""Statistics. They return tables and small records, and know nothing of charts, files or Jupyter."""
