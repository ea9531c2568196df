"""The larger steps of migration 0002."""
