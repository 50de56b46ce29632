"""The commands beside the audit, each whole in its folder."""
