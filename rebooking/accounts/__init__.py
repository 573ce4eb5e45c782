"""Staff's accounts: signing in, second factors and invitations."""
