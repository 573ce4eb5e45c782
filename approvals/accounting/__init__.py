"""The accounts: the journal, closing a month, reconciling with the gateway, and the audit."""
