"""The contact centre: conversations with passengers, and who may say what in them.

A passenger's message gets its reply in these steps:

    portal.views.write               The passenger posts a message.
    conversations.messaging.receive  It is stored.
    drafts.ask_assistant             A signal has `agent.turns.begin` start the assistant's turn.
    drafts.store                     The turn ends with a draft, and enqueues a task.
    queue.intake.admit               `checks` validates it. `sampling` says if it needs review.
    queue.decisions.send             A reviewer sends it, with a few seconds to undo.
    door.carry_out                   It is checked again, and added to the transcript.

When the assistant cannot help, `conversations.handover` moves the conversation to the `inbox`.
Staff's replies go through the same door. Only the passenger's own messages and the notices that
code writes (`conversations.notices`) do not.
"""
