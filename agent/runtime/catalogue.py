"""Records releases, tracks which one is live, and chooses the one that answers a conversation.

It also builds the content that this version of the desk ships with. `agent.releases` has the
workflows on top of this, which a turn never needs.
"""

import hashlib
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Max, Q
from django.utils import timezone

from agent.models import BUILTIN, Content, Release, Rollout, Sighting, ToolDescription, Turn
from agent.prompts import brief
from rebooking.core import events, locks
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import Invalid, NotFound, Refusal
from rebooking.core.models import ActorKind, Role
from rebooking.core.policy import RELEASE_KEPT_FOR
from rebooking.core.queries import sorted_by
from review.oversight import phases

Origin = Release.Origin
State = Rollout.State
Way = Rollout.Way

_FALLBACK = f"+{BUILTIN}"

_MODEL_NAME = re.compile(r"builtin|[\w-]{1,40}:[!-~]{1,150}", re.ASCII)
SECRET_PATTERN = re.compile(
    r"\b(?:sk|rk|whsec)[-_][\w-]{20,}|-----BEGIN [A-Z ]{0,20}PRIVATE KEY|://[^\s/:@]+:[^\s/@]+@"
)


def lock() -> None:
    """Take the lock that guards every change to releases and rollouts."""
    locks.lock(locks.Space.POLICY, "releases")


def require_role(actor: Actor, *roles: Role) -> None:
    """Require one of these roles, unless the actor is a command on the server."""
    if actor.kind != ActorKind.COMMAND:
        actor.require(*roles)


def live() -> Release:
    return live_rollout().release


def live_rollout() -> Rollout:
    """Return the live release's rollout. On a desk that has never started, create release 1."""
    rollouts = Rollout.objects.select_related("release").filter(state=State.LIVE)
    if found := rollouts.first():
        return found
    with transaction.atomic():
        lock()
        return rollouts.first() or _create_first_release(
            shipped_content(clean_model_name(settings.DESK_MODEL))
        )


def trial() -> Rollout | None:
    """Return the rollout that is under way, if any."""
    return Rollout.objects.select_related("release", "against").filter(state=State.TRIAL).first()


def find(name: str) -> Release:
    """Find a release by its number, by its hash, or as `live`."""
    current = live()
    if name == "live":
        return current
    is_number = name.isascii() and name.isdigit() and len(name) < 10
    wanted = Release.objects.filter(**{"number" if is_number else "digest": name})
    if name.isprintable() and (found := wanted.first()):
        return found
    raise NotFound(f"There is no release “{name[:40]}”. Give its number, its hash, or live.")


@transaction.atomic
def install(content: Content) -> Release:
    """Make this content the live release of a database that has none, such as the sandbox's.

    It is not validated as a draft is, since an upgrade may have tightened the rules since.
    """
    lock()
    if Release.objects.exists():
        raise Refusal("This database already has releases, so a new one must be rolled out.")
    if not has_current_tools(content):
        raise Refusal("Its tools are not those of this version of the desk.")
    return _create_first_release(content).release


@transaction.atomic
def record(content: Content, *, origin: Origin, note: str = "", actor: Actor) -> Release:
    """Return the release with this content, creating it if need be."""
    live()
    lock()
    return _record(content, origin, note, actor)


def go_live(release: Release, way: Way, *, against: Release | None, actor: Actor) -> Rollout:
    """Make a release live at once, for its predecessor's conversations too.

    The caller holds the lock and has stopped any trial.
    """
    Rollout.objects.filter(state=State.LIVE).update(state=State.RETIRED, ended_at=timezone.now())
    rollout = Rollout.objects.create(
        release=release, against=against, way=way, state=State.LIVE, began_by=actor.staff
    )
    record_went_live(rollout, actor=actor)
    return rollout


def record_went_live(rollout: Rollout, *, actor: Actor) -> None:
    """Log that a release went live, and tell oversight, which returns to Output Gate."""
    events.record("release.went_live", rollout, actor=actor, release=rollout.release_id)
    phases.release_started(rollout.release_id, actor=actor)


def shipped_digest() -> str:
    """Hash the shipped texts and the tools' names, ignoring the model and the tools' schemas."""
    content = shipped_content(BUILTIN)
    return replace(
        content, tools=tuple(ToolDescription(name, "", {}) for name in content.tool_names)
    ).digest


def _create_first_release(content: Content) -> Rollout:
    Sighting.objects.create(of=Origin.DESK_MODEL, value=content.model)
    Sighting.objects.create(of=Origin.SHIPPED, value=shipped_digest())
    first = _record(content, Origin.FIRST_START, "", DESK)
    return go_live(first, Way.FIRST_START, against=None, actor=DESK)


def _record(content: Content, origin: Origin, note: str, actor: Actor) -> Release:
    if known := Release.objects.filter(digest=content.digest).first():
        return known
    release = Release.objects.create(
        digest=content.digest,
        number=Release.objects.aggregate(last=Max("number", default=0))["last"] + 1,
        tools_digest=content.tools_digest,
        model=content.model,
        body=content.to_json(),
        origin=origin,
        note=note,
        drafted_by=actor.staff,
    )
    events.record("release.drafted", release, actor=actor, origin=origin)
    return release


# Which release answers a conversation


_LATEST_USES = (
    Turn.objects.exclude(rollout=None).order_by("-pk").values_list("rollout", "message__at")
)


def rollout_for(turn: Turn) -> Rollout:
    """Choose the rollout that answers a turn.

    A conversation stays with the release that last answered it while that is allowed. A new one
    goes to the release on trial if its bucket is within that rollout's share.
    """
    conversation_id = turn.message.conversation_id
    theirs = _LATEST_USES.filter(message__conversation=conversation_id)
    last_id, last_at = theirs.first() or (0, timezone.now())
    wanted = Q(state__in=(State.LIVE, State.TRIAL)) | Q(pk=last_id)
    found = sorted_by(Rollout.objects.filter(wanted), "id")
    by_state = {rollout.state: rollout for rollout in found}
    live: Rollout = by_state.get(State.LIVE) or live_rollout()
    trial = by_state.get(State.TRIAL)

    if own := next((rollout for rollout in found if rollout.pk == last_id), None):
        if own.state in (State.LIVE, State.TRIAL):
            return own
        if own.state == State.REPLACED and can_run(own.release_id):
            return own if timezone.now() - last_at < RELEASE_KEPT_FOR.get() else live
        return live
    return trial if trial and bucket(conversation_id, trial.release_id) < trial.percent else live


def bucket(conversation_id: UUID, digest: str) -> int:
    """Hash a conversation to 0-99.

    The release is in the hash, so that each is tried on other people.
    """
    drawn = hashlib.sha256(f"{digest}:{conversation_id}".encode()).digest()
    return int.from_bytes(drawn[:8]) % 100


@cache
def content_of(digest: str) -> Content:
    """Return a release's content. It is cached, since a hash always names the same content."""
    return Release.objects.get(digest=digest).content


def can_run(digest: str) -> bool:
    """Whether this version of the desk has the release's tools."""
    return has_current_tools(content_of(digest))


def as_fallback(digest: str) -> str:
    """Name a release's fallback, so that the built-in engine's drafts are tallied apart."""
    return digest + _FALLBACK


def digest_in(name: str) -> str:
    """Return the release's hash from a name that `as_fallback` may have made."""
    return name.removesuffix(_FALLBACK)


# What this version of the desk ships with


def shipped_content(model: str = "") -> Content:
    """Build the content that this version ships with: its spec, prompt, skills and tools."""
    return Content(
        spec=brief.text("spec"),
        prompt=brief.text("prompt"),
        skills={name: brief.text(f"skills/{name}") for name in brief.SKILLS},
        tools=shipped_tools(),
        model=model or settings.DESK_MODEL,
    )


def shipped_tools() -> tuple[ToolDescription, ...]:
    from agent.tools.manifest import MANIFEST  # Slow to import, and most pages do without it.

    return tuple(
        ToolDescription(
            definition.name, definition.description or "", definition.parameters_json_schema
        )
        for definition in MANIFEST.definitions
    )


def tools_named(names: Collection[str]) -> tuple[ToolDescription, ...]:
    """Return the shipped tools with these names, or raise `Invalid` for an unknown name."""
    known = [tool.name for tool in shipped_tools()]
    if unknown := [name for name in names if name not in known]:
        raise Invalid(f"There is no tool “{unknown[0][:40]}”. There are: {', '.join(known)}.")
    return tuple(tool for tool in shipped_tools() if tool.name in names)


def has_current_tools(release: Content) -> bool:
    """Whether the code still has each of the release's tools, exactly as it describes them."""
    return release.tools == with_current_tools(release).tools


def with_current_tools(release: Content) -> Content:
    """Return the content with its tools as the code defines them. It gains none that it lacked."""
    names = release.tool_names
    return replace(release, tools=tuple(tool for tool in shipped_tools() if tool.name in names))


def clean_model_name(name: str) -> str:
    """Validate a model's name: `builtin`, or a provider that Pydantic AI knows and a model."""
    if not _MODEL_NAME.fullmatch(name) or SECRET_PATTERN.search(name):
        raise Invalid("The model can be builtin, anthropic:NAME or openai:NAME, and holds no key.")
    if (provider := name.partition(":")[0]) not in (BUILTIN, "anthropic", "openai"):
        from pydantic_ai.providers import infer_provider_class  # It takes a second.

        try:
            infer_provider_class(provider)
        except (ValueError, ImportError) as error:
            raise Invalid(f"The model {name} cannot be used. {error}") from None
    return name
