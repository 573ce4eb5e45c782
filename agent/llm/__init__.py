"""Language models as an engine: how to reach each provider, and what that costs."""
