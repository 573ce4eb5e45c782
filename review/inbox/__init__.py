"""The inbox, where staff answer the conversations that the assistant has handed over."""
