"""From arrays to an effect. Nothing here knows of a log."""
