"""`python -m audit_helpers` is the `rater-audit` command."""

from audit_helpers.cli import main

raise SystemExit(main())
