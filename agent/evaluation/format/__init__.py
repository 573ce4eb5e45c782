"""How a case is written down. docs/evaluation.md describes it for the people who write them."""
