"""What the raters are for in each dimension, and whether their labels are treated that way."""
