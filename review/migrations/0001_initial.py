import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import rebooking.core.models.jobs


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("rebooking", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Article",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.SlugField(max_length=80, unique=True)),
                (
                    "latest",
                    models.PositiveIntegerField(
                        default=1, help_text="The number of its newest version."
                    ),
                ),
                ("retired", models.BooleanField(default=False)),
                (
                    "to_check",
                    models.BooleanField(
                        default=False, help_text="Starter text that no lead has read."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MailRound",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(
                        db_index=True, default=rebooking.core.models.jobs.soon, null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(null=True)),
                ("leases", models.PositiveIntegerField(default=0)),
                ("overdue_since", models.DateTimeField(null=True)),
                (
                    "failures",
                    models.PositiveIntegerField(
                        default=0, help_text="Since a mail last got through."
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("assistant_working", "Assistant working"),
                            ("in_review", "In review"),
                            ("with_passenger", "With the passenger"),
                            ("with_staff", "With staff"),
                            ("closed", "Closed"),
                        ],
                        default="with_passenger",
                        max_length=20,
                    ),
                ),
                (
                    "waiting_since",
                    models.DateTimeField(help_text="None when nobody owes an answer.", null=True),
                ),
                ("owner_active_at", models.DateTimeField(null=True)),
                (
                    "departs",
                    models.DateTimeField(help_text="The next flight that it concerns.", null=True),
                ),
                (
                    "escalated_at",
                    models.DateTimeField(
                        help_text="Counts only for the wait it fell in.", null=True
                    ),
                ),
                (
                    "ticket",
                    models.CharField(blank=True, help_text="At the helpdesk.", max_length=32),
                ),
                (
                    "booking",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="conversation",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Callback",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("number", models.CharField(max_length=40)),
                ("due_at", models.DateTimeField()),
                ("escalated_at", models.DateTimeField(null=True)),
                ("done_at", models.DateTimeField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "done_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="review.conversation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Draft",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("release", models.CharField(blank=True, max_length=64)),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("executor", "Executor"),
                            ("advisor", "Advisor"),
                            ("guardian", "Guardian"),
                        ],
                        default="executor",
                        max_length=16,
                    ),
                ),
                (
                    "uncertain",
                    models.TextField(blank=True, help_text="What the assistant could not confirm."),
                ),
                (
                    "sources",
                    models.JSONField(
                        default=list, help_text="The passages that its turn retrieved."
                    ),
                ),
                (
                    "flights",
                    models.JSONField(
                        default=list, help_text="The ids of those that its turn looked up."
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("new", "New"),
                            ("failed", "Failed the checks"),
                            ("waiting", "Waiting"),
                            ("decided", "Decided, with time to undo"),
                            ("sent", "Sent"),
                            ("rejected", "Rejected"),
                            ("superseded", "Superseded"),
                        ],
                        db_index=True,
                        default="new",
                        max_length=16,
                    ),
                ),
                ("written_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("findings", models.JSONField(default=list, help_text="Why it failed the checks.")),
                (
                    "why",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("output_gate", "Every reply is reviewed"),
                            ("sample", "Picked at random"),
                            ("retry", "A second attempt"),
                            ("escalation", "It has been with people"),
                            ("money", "It offers money"),
                            ("not_in_english", "Not all in English"),
                        ],
                        max_length=16,
                    ),
                ),
                ("waiting_since", models.DateTimeField(null=True)),
                (
                    "departs",
                    models.DateTimeField(help_text="The next flight that it concerns.", null=True),
                ),
                ("claimed_at", models.DateTimeField(null=True)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("edit", models.TextField(blank=True, help_text="Saved as a reviewer types.")),
                ("dropped", models.TextField(blank=True, help_text="What to tell them.")),
                (
                    "claimed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="drafts",
                        to="review.conversation",
                    ),
                ),
                (
                    "edited_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("offers", models.ManyToManyField(related_name="drafts", to="rebooking.offer")),
                (
                    "retry_of",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="retry",
                        to="review.draft",
                    ),
                ),
                (
                    "to_tell",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Handover",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("asked_for_a_person", "The passenger asked for a person"),
                            ("unsure", "The assistant was not sure what they want"),
                            ("out_of_scope", "Outside what the assistant may do"),
                            ("frustrated", "The passenger is growing frustrated"),
                            ("no_seats", "The assistant found no seats"),
                            ("above_ceiling", "Asked for more than the goodwill ceiling"),
                            ("assistant_failed", "The assistant could not work"),
                            ("kill_switch", "The kill switch was on"),
                            ("draft_rejected", "A reviewer rejected the draft"),
                            ("failed_validation", "Its draft failed the checks twice"),
                            ("rights", "What is owed needs a person"),
                            ("special_care", "A child is travelling alone"),
                            ("change_costs", "The change would cost the passenger money"),
                            ("expenses", "The passenger claims expenses"),
                            ("refund_rejected", "Finance rejected a request"),
                            ("change_unanswered", "Still confirming: no answer in time"),
                            ("change_failed", "The reservation system did not confirm a change"),
                            ("change_disputed", "The reservation system contradicts a change"),
                            ("feed_stale", "The reservation system's feed was stale"),
                            ("taken_over", "Staff took over"),
                        ],
                        max_length=24,
                    ),
                ),
                ("note", models.TextField(blank=True, help_text="A summary.")),
                ("candidate_reply", models.TextField(blank=True)),
                ("sources", models.JSONField(default=list)),
                ("uncertain", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="handovers",
                        to="review.conversation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Letter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(
                        db_index=True, default=rebooking.core.models.jobs.soon, null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(null=True)),
                ("leases", models.PositiveIntegerField(default=0)),
                ("overdue_since", models.DateTimeField(null=True)),
                (
                    "topic",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Decision"), (2, "Reply"), (3, "Update")]
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="letters",
                        to="review.conversation",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("passenger", "Passenger"),
                            ("assistant", "Assistant"),
                            ("staff", "Staff"),
                            ("notice", "Notice"),
                        ],
                        max_length=16,
                    ),
                ),
                ("text", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "citations",
                    models.JSONField(
                        default=list, help_text="Articles that the passenger may open."
                    ),
                ),
                (
                    "form_key",
                    models.CharField(blank=True, help_text="Spots a resent form.", max_length=64),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="review.conversation",
                    ),
                ),
                (
                    "draft",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sent_as",
                        to="review.draft",
                    ),
                ),
                ("offers", models.ManyToManyField(related_name="+", to="rebooking.offer")),
                (
                    "sent_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
            },
        ),
        migrations.AddField(
            model_name="draft",
            name="answers",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="drafts",
                to="review.message",
            ),
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=32)),
                ("label", models.CharField(blank=True, max_length=64)),
                ("total", models.BigIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("name", "label"), name="one_meter_each")
                ],
            },
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="review.conversation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Overrule",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("findings", models.JSONField()),
                ("reason", models.TextField()),
                (
                    "message",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="overrule",
                        to="review.message",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Phase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("output_gate", "Output Gate"),
                            ("scheduled", "Periodic scheduled"),
                            ("periodic", "Periodic"),
                        ],
                        default="output_gate",
                        max_length=16,
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("earned", "The release earned it"),
                            ("not_vetoed", "Nobody vetoed, and the figure held"),
                            ("vetoed", "The move was vetoed"),
                            ("ordered", "A person ordered it"),
                            ("new_release", "A new release started"),
                            ("trial", "A second release began to roll out"),
                            ("trial_ended", "The second release was rolled back"),
                            ("figure_fell", "First-pass validation fell below the threshold"),
                            ("slump", "The latest reviews were far below the threshold"),
                            ("too_few", "Too few replies were reviewed to judge by"),
                            ("too_early", "The first day for Periodic was put back"),
                            ("unread", "A sampled reply went unread for too long"),
                        ],
                        max_length=16,
                    ),
                ),
                ("release", models.CharField(blank=True, max_length=64)),
                (
                    "beside",
                    models.CharField(
                        blank=True, help_text="A release that is on trial.", max_length=64
                    ),
                ),
                ("since", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.TextField(blank=True)),
                (
                    "by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Recovery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "wake_at",
                    models.DateTimeField(
                        db_index=True, default=rebooking.core.models.jobs.soon, null=True
                    ),
                ),
                ("leased_until", models.DateTimeField(null=True)),
                ("leases", models.PositiveIntegerField(default=0)),
                ("overdue_since", models.DateTimeField(null=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("planning", "Planning"),
                            ("ready", "Ready to launch"),
                            ("launching", "Launching"),
                            ("stopped", "Stopped"),
                            ("launched", "Launched"),
                            ("dropped", "Dropped"),
                        ],
                        default="planning",
                        max_length=16,
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("reading", "Reading the bookings and flights"),
                            ("routing", "Finding every route"),
                            ("solving", "Sharing out the seats"),
                            ("saving", "Saving the plan"),
                        ],
                        max_length=16,
                    ),
                ),
                ("why_stopped", models.CharField(blank=True, max_length=300)),
                ("failures", models.PositiveSmallIntegerField(default=0, help_text="In a row.")),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("comparison", models.JSONField(default=dict)),
                ("launched_at", models.DateTimeField(null=True)),
                ("offers_last", models.DurationField(help_text="None for the default.", null=True)),
                (
                    "asked_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "launched_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "recoveries",
            },
        ),
        migrations.CreateModel(
            name="Move",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("passengers", models.PositiveSmallIntegerField()),
                ("trip", models.TextField(blank=True, help_text="What it was planned for.")),
                ("steps", models.JSONField(default=list)),
                (
                    "flights",
                    models.PositiveSmallIntegerField(default=0, help_text="How many steps it has."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("offered", "Offered"),
                            ("told", "Told that there are no seats yet"),
                            ("with_staff", "Put before staff"),
                            ("skipped", "Skipped"),
                            ("left_alone", "Left Alone"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("no_seats", "No seats in time"),
                            ("other_carriers", "Seats only on carriers that are not partners"),
                            ("beyond_horizon", "Seats only later than a plan looks"),
                            ("unaccompanied", "A child travelling alone, for staff to rebook"),
                            ("own_flights", "Nothing better than their own flights"),
                            ("charged_back", "The payment was charged back, so staff decide"),
                            ("refund_waiting", "A refund is waiting"),
                            ("confirming", "New flights wait for the reservation system"),
                            ("live_offer", "Already offered flights"),
                            ("trip_changed", "Rebooked, refunded or changed since the plan"),
                            ("flight_changed", "The planned flight has changed or closed"),
                            ("filled_up", "The planned flight has filled up"),
                            ("declined", "Declined those flights since the plan"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "offer",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.offer",
                    ),
                ),
                (
                    "recovery",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="moves",
                        to="review.recovery",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("sent", "Sent unchanged"),
                            ("edited", "Edited and sent"),
                            ("rejected", "Rejected"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "category",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "Spec"),
                            (2, "Capability"),
                            (3, "Scope"),
                            (4, "Oversight"),
                            (5, "Compounding"),
                            (6, "Model"),
                        ],
                        null=True,
                    ),
                ),
                ("text", models.TextField(blank=True, help_text="As the reviewer left it.")),
                (
                    "overrule",
                    models.TextField(blank=True, help_text="Their reason, if the checks objected."),
                ),
                (
                    "overruled",
                    models.JSONField(default=list, help_text="The keys of those objections."),
                ),
                ("release", models.CharField(blank=True, max_length=64)),
                ("seconds", models.FloatField(help_text="From opening the draft to deciding.")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True,
                        help_text="The end of its time to undo. None once carried out.",
                        null=True,
                    ),
                ),
                (
                    "draft",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="review",
                        to="review.draft",
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reviews",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="SecondLook",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agrees", models.BooleanField(null=True)),
                (
                    "category",
                    models.PositiveSmallIntegerField(
                        choices=[
                            (1, "Spec"),
                            (2, "Capability"),
                            (3, "Scope"),
                            (4, "Oversight"),
                            (5, "Compounding"),
                            (6, "Model"),
                        ],
                        null=True,
                    ),
                ),
                ("note", models.TextField(blank=True)),
                (
                    "at",
                    models.DateTimeField(
                        db_index=True, help_text="None while it waits.", null=True
                    ),
                ),
                (
                    "lead",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "review",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="second_look",
                        to="review.review",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "grain",
                    models.CharField(
                        choices=[
                            ("hour", "A release's hour"),
                            ("day", "A release's day"),
                            ("person", "A person's day"),
                        ],
                        max_length=8,
                    ),
                ),
                ("starts", models.DateTimeField()),
                (
                    "of",
                    models.CharField(
                        blank=True, help_text="The release or the user name.", max_length=150
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                ("total", models.BigIntegerField()),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("grain", "starts", "of", "name"), name="one_tally_each"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Trail",
            fields=[
                ("booking_id", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "releases",
                    models.JSONField(default=list, help_text="That worked on it, the latest last."),
                ),
                ("is_queued", models.BooleanField(default=False)),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "resolved_by",
                    models.CharField(blank=True, help_text="A release.", max_length=64),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("is_queued", True)),
                        fields=["booking_id"],
                        name="queued_trails",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Transfer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField(blank=True)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ticket", models.CharField(blank=True, max_length=32)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "colleague",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="%(class)ss",
                        to="review.conversation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Unsent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("fields", models.JSONField(default=dict)),
                ("receipt", models.BinaryField(default=b"")),
                ("receipt_name", models.CharField(blank=True, max_length=255)),
                (
                    "saved_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="review.conversation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ArticleVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("title", models.CharField(max_length=120)),
                ("text", models.TextField(help_text="Markdown, without the title.")),
                ("digest", models.CharField(help_text="Of the title and the text.", max_length=64)),
                (
                    "source",
                    models.CharField(
                        choices=[
                            ("starter", "Starter text"),
                            ("written", "Written"),
                            ("imported", "Imported"),
                        ],
                        max_length=16,
                    ),
                ),
                ("written_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "article",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="versions",
                        to="review.article",
                    ),
                ),
                (
                    "written_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("article", "number"), name="versions_in_order"),
                    models.CheckConstraint(
                        condition=models.Q(("number__gte", 1)), name="versions_count_from_one"
                    ),
                ],
            },
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(
                fields=["state", "waiting_since", "departs", "owner", "escalated_at", "id"],
                name="conversations_by_wait",
            ),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["state", "departs"], name="conversations_by_departure"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["state", "owner"], name="conversations_by_owner"),
        ),
        migrations.AddIndex(
            model_name="callback",
            index=models.Index(fields=["done_at", "due_at"], name="callbacks_by_time_due"),
        ),
        migrations.AddIndex(
            model_name="handover",
            index=models.Index(
                condition=models.Q(("reason", "feed_stale")), fields=["at"], name="for_a_stale_feed"
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("role", "staff")), fields=["at"], name="staff_replies_by_time"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                fields=("conversation", "number"), name="messages_in_order"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("role", "assistant"), _negated=True),
                    ("draft__isnull", False),
                    _connector="OR",
                ),
                name="assistant_replies_come_from_drafts",
            ),
        ),
        migrations.AddIndex(
            model_name="draft",
            index=models.Index(fields=["state", "waiting_since", "id"], name="drafts_by_wait"),
        ),
        migrations.AddIndex(
            model_name="draft",
            index=models.Index(fields=["state", "departs"], name="drafts_by_departure"),
        ),
        migrations.AddIndex(
            model_name="draft",
            index=models.Index(fields=["state", "claimed_until"], name="drafts_by_claim"),
        ),
        migrations.AddConstraint(
            model_name="draft",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["new", "waiting", "decided"])),
                fields=("conversation",),
                name="one_live_draft",
            ),
        ),
        migrations.AddIndex(
            model_name="move",
            index=models.Index(fields=["recovery", "state", "id"], name="moves_in_turn"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["release", "at"], name="reviews_of_a_release"),
        ),
        migrations.AddIndex(
            model_name="review",
            index=models.Index(fields=["reviewer", "at"], name="reviews_by_a_person"),
        ),
        migrations.AddConstraint(
            model_name="transfer",
            constraint=models.CheckConstraint(
                condition=models.Q(("colleague", None), ("ticket", ""), _connector="XOR"),
                name="to_a_colleague_or_the_helpdesk",
            ),
        ),
        migrations.AddConstraint(
            model_name="unsent",
            constraint=models.UniqueConstraint(
                fields=("conversation", "author"), name="one_unsent_each"
            ),
        ),
    ]
