"""Conversations with passengers, and every word that goes into one.

The output gate is `door`. A reply reaches it this way:

    conversations.receive    the passenger writes, and `agent` is asked for a reply
    drafts.store             the assistant's turn ends
    intake.admit             `validation` checks it, and `oversight.gate` says if a person must read
    queue.decisions          a reviewer sends, edits or rejects it, with time to undo
    door                     checks it all again, and adds it to the `transcript`

Staff's own replies come to the door from `takeover.answers`. Only the passenger's messages and
`notices`, which code writes, pass it by. An import contract keeps all else from `transcript`.
"""
