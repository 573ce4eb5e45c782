"""Give each unpaid request the flight that it is owed for, so that the queue groups it."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.models import OuterRef, Subquery
from django.db.models.functions import Coalesce


def fill(apps: Apps, schema_editor: object) -> None:
    claims = apps.get_model("rebooking", "Claim").objects.filter(offer=OuterRef("offer"))
    links = apps.get_model("rebooking", "Offer").segments.through.objects
    theirs = links.filter(offer=OuterRef("offer"), offer__ground="disruption")
    theirs = theirs.order_by("segment__flight__departs").values("segment__flight")
    cancelled = theirs.filter(segment__flight__status="cancelled")
    unpaid = ("in_veto_window", "awaiting_approval", "paying", "failed")
    apps.get_model("approvals", "RefundRequest").objects.filter(state__in=unpaid).update(
        flight=Coalesce(
            Subquery(claims.values("flight")[:1]), Subquery(cancelled[:1]), Subquery(theirs[:1])
        )
    )


class Migration(migrations.Migration):
    dependencies = [("approvals", "0007_flights_and_care_budgets")]

    operations = [migrations.RunPython(fill, migrations.RunPython.noop)]
