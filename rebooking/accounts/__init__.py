"""Staff accounts: signing in, second factors, single sign-on, invitations and roles."""
