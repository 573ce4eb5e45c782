"""The passenger's side: their page, their API and their e-mail."""
