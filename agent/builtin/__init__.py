"""The built-in engine: a classifier, rules and templates that stand in for a language model.

`engine.answer` is the only way in. `plan` decides what to answer, `wishes` turns a message into
`limits`, and `choosing` applies those to the flights that there are. `replies` and `notes` have the
wording. The engine learns about the booking only from the record and its tools, and never queries
the database.
"""
