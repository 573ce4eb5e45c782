"""Checks the model, and brings the releases up to date, when a process starts.

It notices a first start, tools changed by an upgrade, another DESK_MODEL, and new shipped files.
"""

from dataclasses import replace

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agent.evaluation import gate
from agent.llm import spending
from agent.models import BUILTIN, Content, Release, Rollout, Sighting
from agent.releases import rollouts
from agent.runtime import catalogue
from rebooking.core.actors import DESK, Actor
from rebooking.core.alerts import Topic, raise_alert
from rebooking.core.errors import Refusal, Stale
from rebooking.core.models import PolicyChange, Role
from rebooking.core.policy import GO_LIVE_DATE

Origin = Release.Origin
Way = Rollout.Way


def check_models() -> list[str]:
    """Try DESK_MODEL and the live release's model, and return warnings for the operator.

    Raises `Refusal` if DESK_MODEL cannot work. An outage is only a warning, and so is any fault of
    another live model, since staff need a running desk to replace that.
    """
    # Not `catalogue.live`, which would make a mistyped name the first release.
    live = Release.objects.filter(rollouts__state=Rollout.State.LIVE).first()
    warnings = []
    for name in sorted({settings.DESK_MODEL, live.model if live else BUILTIN} - {BUILTIN}):
        content = replace(live.content, model=name) if live else catalogue.shipped_content(name)
        try:
            warnings += _check_model(content)
        except Refusal as fault:
            if name == settings.DESK_MODEL:
                raise Refusal(f"DESK_MODEL is {name}, which cannot be used. {fault}") from None
            warnings.append(f"The live release is on {name}, which cannot be used. {fault}")
    return warnings


def start(*, follow: bool = False) -> list[str]:
    """Record whatever is new, and return messages for the operator.

    With nothing new, it only reads. With `follow`, which the demo sets, a change of DESK_MODEL
    takes effect at once.
    """
    catalogue.live()
    with transaction.atomic():
        catalogue.lock()
        news = [_notice_tools(), _notice_model(follow=follow), _notice_files()]
        for message in filter(None, news):
            raise_alert(Topic.RELEASE, message)
    tools, model, files = news
    return list(filter(None, [tools, model or _reminder(), files]))


def pending_model() -> Sighting | None:
    """Return a change of DESK_MODEL that the live release has not followed, if any."""
    seen = _last_seen(Origin.DESK_MODEL)
    return seen if seen and seen.drafted and seen.value != catalogue.live().model else None


def pending_files() -> Release | None:
    """Return the draft made from changed shipped files, until somebody rolls out any release."""
    seen = _last_seen(Origin.SHIPPED)
    if seen is None or Rollout.objects.filter(way=Way.STEPS, began_at__gte=seen.at).exists():
        return None
    return seen.drafted


def may_switch() -> bool:
    """Whether the desk has yet to go live.

    Clearing or moving a date that had come does not undo it.
    """
    changes = PolicyChange.objects.filter(name=GO_LIVE_DATE.name).values_list("old", "made_at")
    days = [(GO_LIVE_DATE.stored(), timezone.now()), *changes]
    return all(timezone.localdate(at).toordinal() < go_live for go_live, at in days)


@transaction.atomic
def switch(*, actor: Actor) -> Release:
    """Put the live release on the new DESK_MODEL at once, skipping the gate and the rollout."""
    catalogue.require_role(actor, Role.ADMIN)
    catalogue.lock()
    if (seen := pending_model()) is None:
        raise Stale("No change of DESK_MODEL is waiting. Nothing changed.")
    if not may_switch():
        raise Refusal(
            "The desk has gone live, so another model has to pass the gate and be rolled out."
        )
    release = catalogue.record(_live_content_on(seen.value), origin=Origin.DESK_MODEL, actor=actor)
    if broken := gate.broken_invariant(release.content):
        raise Refusal(f"{release} cannot go live. {broken}")
    _replace_live(release, Way.SWITCH, actor)
    raise_alert(Topic.RELEASE, f"{release} is live on {release.model}, without passing the gate.")
    return release


def _check_model(content: Content) -> list[str]:
    """Return warnings about a release's model. Raises `Refusal` if it cannot work."""
    # These take seconds to import, and the built-in engine needs none of them.
    from pydantic_ai.exceptions import UserError
    from pydantic_ai.usage import RequestUsage

    from agent.llm import providers
    from agent.llm.client import Client, Failed
    from agent.runtime import probes
    from agent.tools.manifest import MANIFEST

    name = content.model
    try:
        model = providers.make_model(name)
    except (UserError, ImportError, ValueError) as error:
        raise Refusal(str(error)) from None
    client = Client(name, lambda _: model, MANIFEST.parameters, content.settings)
    warnings = []
    try:
        probes.check(client, content, seconds=spending.Ceilings.in_force().round_seconds)
    except Failed as failed:
        if not failed.fault.may_pass:
            raise Refusal(f"{failed.fault.cause} {failed.quoted}".strip()) from None
        warnings.append(f"{failed.fault.cause} The desk is starting without having checked it.")
    if spending.microdollars(spending.example(name, RequestUsage(input_tokens=1)), name) is None:
        warnings.append(spending.UNKNOWN_PRICE)
    return warnings


def _notice_tools() -> str:
    live, trial = catalogue.live(), catalogue.trial()
    if trial and not catalogue.has_current_tools(trial.release.content):
        rollouts.stop(trial, "An upgrade changed its tools.", actor=DESK)
    if catalogue.has_current_tools(live.content):
        return ""
    release = catalogue.record(
        catalogue.with_current_tools(live.content), origin=Origin.TOOLS, actor=DESK
    )
    _replace_live(release, Way.UPGRADE, DESK)
    return (
        f"This version of the desk changes the assistant's tools. {release} records that, and is "
        f"live in place of release {live.number}. Every reply is reviewed."
    )


def _notice_model(*, follow: bool) -> str:
    model = settings.DESK_MODEL
    if not _is_new(Origin.DESK_MODEL, model):
        return ""
    drafted = _record_sighting(
        Origin.DESK_MODEL, model, _live_content_on(catalogue.clean_model_name(model))
    )
    if drafted and follow:
        _replace_live(drafted, Way.SWITCH, DESK)
    return _reminder()


def _notice_files() -> str:
    digest, live = catalogue.shipped_digest(), catalogue.live().content
    if not _is_new(Origin.SHIPPED, digest):
        return ""
    content = replace(catalogue.shipped_content(live.model), settings=live.settings)
    if drafted := _record_sighting(Origin.SHIPPED, digest, content):
        return (
            "This version of the desk ships another spec, prompt, skill or set of tools. "
            f"They are drafted as release {drafted.number}, which is not live."
        )
    return ""


def _reminder() -> str:
    if (seen := pending_model()) is None:
        return ""
    live = catalogue.live()
    how = ", or switch at once with `rebooking-desk releases switch`" if may_switch() else ""
    return (
        f"DESK_MODEL is now {seen.value}, but release {live.number} is still live on {live.model}. "
        f"{seen.drafted} is drafted: roll it out at /releases/{how}."
    )


def _record_sighting(of: Origin, value: str, content: Content) -> Release | None:
    is_live = content.digest == catalogue.live().digest
    drafted = None if is_live else catalogue.record(content, origin=of, actor=DESK)
    return Sighting.objects.create(of=of, value=value, drafted=drafted).drafted


def _replace_live(release: Release, way: Way, actor: Actor) -> None:
    if trial := catalogue.trial():
        rollouts.stop(trial, "The release that it was compared with was replaced.", actor=actor)
    catalogue.go_live(release, way, against=catalogue.live(), actor=actor)


def _live_content_on(model: str) -> Content:
    live = catalogue.live().content
    return replace(live, model=model, settings={} if model == BUILTIN else live.settings)


def _is_new(of: Origin, value: str) -> bool:
    seen = _last_seen(of)
    return seen is None or seen.value != value


def _last_seen(of: Origin) -> Sighting | None:
    return Sighting.objects.filter(of=of).select_related("drafted").last()
