"""Everything that shapes the assistant, fixed under one hash, and how it is rolled out."""
