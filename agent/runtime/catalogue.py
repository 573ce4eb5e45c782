"""Recording releases, finding them, and changing which one is live."""

from dataclasses import replace

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from agent.content import BUILTIN, Content, Tool
from agent.models import Release, Rollout, Sighting
from agent.releases import checks
from agent.runtime import shipped
from rebooking.core import events, locks
from rebooking.core.actors import DESK, Actor
from rebooking.core.errors import NotFound, Refusal
from rebooking.core.models import ActorKind, Role
from review.oversight import phases

Origin = Release.Origin
State = Rollout.State
Way = Rollout.Way


def lock() -> None:
    """Taken by every change to releases and rollouts."""
    locks.lock(locks.Space.POLICY, "releases")


def require(actor: Actor, *roles: Role) -> None:
    """A command on the server needs no role."""
    if actor.kind != ActorKind.COMMAND:
        actor.require(*roles)


def live() -> Release:
    return live_rollout().release


def live_rollout() -> Rollout:
    """If the desk has never started, this makes release 1."""
    rollouts = Rollout.objects.select_related("release").filter(state=State.LIVE)
    if found := rollouts.first():
        return found
    with transaction.atomic():
        lock()
        return rollouts.first() or _begin_with(shipped.content(checks.model(settings.DESK_MODEL)))


def trial() -> Rollout | None:
    return Rollout.objects.select_related("release", "against").filter(state=State.TRIAL).first()


def find(name: str) -> Release:
    """By its number, by its hash, or as `live`."""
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
    """Make this the live release of a database that has none.

    It is not checked as a draft is, since an upgrade may ask more than it met when it was drafted.
    """
    lock()
    if Release.objects.exists():
        raise Refusal("This database already has releases, so a new one must be rolled out.")
    if not shipped.fits(content):
        raise Refusal("Its tools are not those of this version of the desk.")
    return _begin_with(content).release


@transaction.atomic
def record(content: Content, *, origin: Origin, note: str = "", actor: Actor) -> Release:
    """The release with this content, which is new unless there was one already."""
    live()
    lock()
    return _record(content, origin, note, actor)


def go_live(release: Release, way: Way, *, against: Release | None, actor: Actor) -> Rollout:
    """At once, and for its predecessor's conversations too.

    The caller holds the lock and has stopped any trial.
    """
    Rollout.objects.filter(state=State.LIVE).update(state=State.RETIRED, ended_at=timezone.now())
    rollout = Rollout.objects.create(
        release=release, against=against, way=way, state=State.LIVE, began_by=actor.staff
    )
    announce(rollout, actor=actor)
    return rollout


def announce(rollout: Rollout, *, actor: Actor) -> None:
    events.record("release.went_live", rollout, actor=actor, release=rollout.release_id)
    phases.release_started(rollout.release_id, actor=actor)


def shipped_digest() -> str:
    """Of the files and of which tools there are, whatever the model and the tools' schemas."""
    content = shipped.content(BUILTIN)
    return replace(content, tools=tuple(Tool(name, "", {}) for name in content.tool_names)).digest


def _begin_with(content: Content) -> Rollout:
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
