"""Size a study that the audit can settle, and write its schedule. See docs/plan.md."""
