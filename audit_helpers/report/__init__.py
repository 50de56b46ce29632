"""From notebooks to one HTML report."""
