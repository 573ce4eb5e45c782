"""The catalogues in `rebooking/locale/` are complete, up to date and compiled."""

import gettext
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

from rebooking.core import languages

ROOT = Path(__file__).parent.parent
TRANSLATED = languages.served()[1:]


def catalogue(root, language):
    with (root / f"rebooking/locale/{language}/LC_MESSAGES/django.po").open("rb") as file:
        return [message for message in read_po(file) if message.id]


def forms(words):
    return [words] if isinstance(words, str) else list(words)


@pytest.mark.slow
def test_every_marked_message_is_in_the_catalogues(tmp_path):
    source = shutil.ignore_patterns("__pycache__", "*.npz", "static", "migrations")
    for folder in ("agent", "approvals", "rebooking", "review", "templates"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=source)
    command = [sys.executable, shutil.copy(ROOT / "manage.py", tmp_path), "makemessages", "--all"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    for language in TRANSLATED:
        marked, stored = (
            {(message.context, message.id) for message in catalogue(root, language)}
            for root in (tmp_path, ROOT)
        )
        assert marked == stored, "Run `make messages`."


@pytest.mark.parametrize("language", TRANSLATED)
def test_every_message_is_translated_and_compiled(language):
    compiled = gettext.translation("django", ROOT / "rebooking/locale", [language])
    for message in catalogue(ROOT, language):
        assert all(forms(message.string)), message.id
        assert not message.fuzzy, message.id
        key = "\x04".join(filter(None, [message.context, forms(message.id)[0]]))
        found = compiled.ngettext(key, key, 1) if message.pluralizable else compiled.gettext(key)
        assert found == forms(message.string)[0], "Run `make messages`."


@pytest.mark.parametrize("language", TRANSLATED)
def test_a_translation_has_the_same_placeholders_and_markup(language):
    def parts(words):
        return set(re.findall(r"\{\w*|%\(\w+\)|</?\w+", words))

    for message in catalogue(ROOT, language):
        assert parts(forms(message.string)[-1]) == parts(forms(message.id)[-1]), message.id
