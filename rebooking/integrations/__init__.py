"""How other systems talk to the desk: the API's base classes, API keys and outgoing webhooks.

The routes and webhook types themselves are defined beside the records that they serve.
"""
