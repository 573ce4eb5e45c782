"""How a case is written down. docs/reference/cases.md describes it for their writers."""
