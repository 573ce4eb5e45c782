"""The built-in engine: rules and templates that stand in for a language model.

`engine.as_model` is the only way in. The engine reads words with `agent.language`, and learns about
the booking only from the results of its tool calls. It never queries the database.
"""
