"""Files of rows: reading them as people save them, and writing them safe to open."""
