"""What each release stored and offered, in a folder named for its version. Never change one.

Every person, key and secret in them is made up.
"""

from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(file.parent for file in FOLDER.glob("*/interface.txt"))
KEYS = {"SECRET_KEY": "a made-up key for sessions", "DESK_TOKEN_KEY": "a made-up key for tokens"}
