"""From a log and a question to a panel: which rows count, and what is held fixed."""
