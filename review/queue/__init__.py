"""The review queue, where reviewers read the assistant's drafts before passengers do.

`intake` admits a draft, `claims` gives it to one reviewer, and `decisions` takes their decision to
the door. `together` does the last two for a group of drafts that share one of the `wordings`.
"""
