import uuid

import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import rebooking.core.models.jobs
import rebooking.models.offers


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="RetentionRound",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveBigIntegerField(default=0)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Watermark",
            fields=[
                ("name", models.CharField(max_length=40, primary_key=True, serialize=False)),
                ("changed_at", models.DateTimeField()),
                (
                    "last_id",
                    models.PositiveBigIntegerField(
                        help_text="None once that moment is read.", null=True
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("locator", models.CharField(max_length=12, unique=True)),
                ("email", models.EmailField(db_index=True, max_length=254)),
                ("currency", models.CharField(max_length=3)),
                ("payment_reference", models.CharField(blank=True, max_length=100)),
                (
                    "payment_method",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("credit_card", "Credit Card"),
                            ("debit_card", "Debit Card"),
                            ("other", "Other"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "paid_minor",
                    models.PositiveBigIntegerField(
                        default=0, help_text="Refunds never total more."
                    ),
                ),
                (
                    "fare_family",
                    models.CharField(blank=True, help_text="Picks its fare rule.", max_length=40),
                ),
                ("paid_through_agency", models.BooleanField(default=False)),
                ("charged_back", models.BooleanField(default=False)),
                (
                    "version",
                    models.PositiveBigIntegerField(
                        help_text="The reservation system's own.", null=True
                    ),
                ),
                (
                    "revision",
                    models.PositiveIntegerField(
                        default=1,
                        help_text="Rises when the passenger is rebooked or the airline changes it.",
                    ),
                ),
                (
                    "is_confirming",
                    models.BooleanField(
                        default=False,
                        help_text="New flights wait for the reservation system, and these for them.",
                    ),
                ),
                (
                    "changed_at",
                    models.DateTimeField(
                        db_index=True,
                        default=django.utils.timezone.now,
                        help_text="When the airline last sent news of it.",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        django.db.models.functions.text.Lower("email"), name="bookings_by_email"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Flight",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("carrier", models.CharField(max_length=3)),
                ("number", models.PositiveIntegerField()),
                ("origin", models.CharField(max_length=3)),
                ("destination", models.CharField(max_length=3)),
                (
                    "date",
                    models.DateField(help_text="The scheduled day of departure, at the origin."),
                ),
                ("departs", models.DateTimeField()),
                ("arrives", models.DateTimeField()),
                (
                    "estimated_departs",
                    models.DateTimeField(help_text="As scheduled, unless told otherwise."),
                ),
                ("estimated_arrives", models.DateTimeField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("scheduled", "Scheduled"),
                            ("delayed", "Delayed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="scheduled",
                        max_length=16,
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("carrier", "Carrier"),
                            ("safety", "Safety"),
                            ("extraordinary", "Extraordinary"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "seats_free",
                    models.PositiveIntegerField(
                        help_text="Seats that the desk may give out, counting those that it already has."
                    ),
                ),
                (
                    "seats_premium",
                    models.PositiveIntegerField(default=0, help_text="Of the free seats."),
                ),
                (
                    "seats_business",
                    models.PositiveIntegerField(default=0, help_text="Of the free seats."),
                ),
                (
                    "seats_first",
                    models.PositiveIntegerField(default=0, help_text="Of the free seats."),
                ),
                (
                    "seats_counted",
                    models.BooleanField(default=True, help_text="Until then, none is given out."),
                ),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "changed_at",
                    models.DateTimeField(
                        db_index=True,
                        help_text="When its status, cause, route or times last changed.",
                        null=True,
                    ),
                ),
                (
                    "announced_at",
                    models.DateTimeField(
                        help_text="When passengers were told of its cancellation or new times.",
                        null=True,
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["origin", "destination", "estimated_departs"], name="by_route"
                    ),
                    models.Index(fields=["destination", "estimated_arrives"], name="by_arrival"),
                    models.Index(fields=["origin", "estimated_departs"], name="by_departure"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("carrier", "number", "origin", "date"), name="one_flight_a_day"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="CauseRuling",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("carrier", "Carrier"),
                            ("safety", "Safety"),
                            ("extraordinary", "Extraordinary"),
                        ],
                        max_length=16,
                    ),
                ),
                ("note", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.flight",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Lapse",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(db_index=True)),
                (
                    "booking",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rebooking.booking",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LegalHold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("placed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("lifted_at", models.DateTimeField(null=True)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="legal_holds",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "placed_by",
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
            name="Lifting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("done", "Done"),
                            ("vetoed", "Vetoed"),
                            ("replaced", "Replaced"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "asked_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "hold",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="liftings",
                        to="rebooking.legalhold",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Offer",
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
                            ("itinerary", "Itinerary"),
                            ("refund", "Refund"),
                            ("compensation", "Compensation"),
                            ("voucher", "Voucher"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "ground",
                    models.CharField(
                        choices=[
                            ("disruption", "Owed for a disrupted trip"),
                            ("goodwill", "Goodwill"),
                            ("expenses", "Expenses"),
                            ("meal", "Meal"),
                            ("hotel", "Hotel"),
                            ("waiver", "Free under a waiver"),
                            ("fare_rules", "Under the fare's rules"),
                        ],
                        max_length=16,
                    ),
                ),
                ("amount_minor", models.PositiveBigIntegerField(default=0)),
                ("currency", models.CharField(max_length=3)),
                ("party_size", models.PositiveSmallIntegerField()),
                (
                    "basis",
                    models.CharField(
                        blank=True, help_text="The rule behind it, as shown.", max_length=200
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("unsent", "Unsent"),
                            ("shown", "Shown"),
                            ("expired", "Expired"),
                            ("confirming", "Confirming"),
                            ("accepted", "Accepted"),
                            ("unconfirmed", "Unconfirmed"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="unsent",
                        max_length=16,
                    ),
                ),
                ("withdrawn_because", models.CharField(blank=True, max_length=100)),
                (
                    "made_by_kind",
                    models.CharField(
                        choices=[
                            ("passenger", "Passenger"),
                            ("assistant", "Assistant"),
                            ("staff", "Staff"),
                            ("api", "API key"),
                            ("command", "Server command"),
                            ("desk", "Desk"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "release",
                    models.CharField(
                        blank=True, help_text="If the assistant made it.", max_length=64
                    ),
                ),
                ("note", models.TextField(blank=True, help_text="For Finance. Never shown.")),
                ("shown_at", models.DateTimeField(null=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "trip_checked_to",
                    models.DateTimeField(
                        default=rebooking.models.offers._a_while_ago,
                        help_text="Its flights' changes until then are known not to break it.",
                    ),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="offers",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "shown_by",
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
            name="Leg",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cabin",
                    models.CharField(
                        choices=[
                            ("economy", "Economy"),
                            ("premium", "Premium economy"),
                            ("business", "Business"),
                            ("first", "First"),
                        ],
                        default="economy",
                        max_length=8,
                    ),
                ),
                ("departs", models.DateTimeField()),
                ("arrives", models.DateTimeField()),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.flight",
                    ),
                ),
                (
                    "offer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="legs",
                        to="rebooking.offer",
                    ),
                ),
            ],
            options={
                "ordering": ["departs"],
            },
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "head",
                    models.CharField(
                        choices=[
                            ("refund", "Refund"),
                            ("compensation", "Compensation"),
                            ("downgrade", "Repayment for a lower cabin"),
                            ("meal", "Meal voucher"),
                            ("hotel", "Hotel voucher"),
                        ],
                        max_length=16,
                    ),
                ),
                ("day", models.DateField(help_text="Care is owed afresh each day.", null=True)),
                (
                    "is_released",
                    models.BooleanField(default=False, help_text="Rejected or withdrawn."),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        help_text="Its journey's.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.flight",
                    ),
                ),
                (
                    "offer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="claim",
                        to="rebooking.offer",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AcceptanceToken",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
                (
                    "offer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to="rebooking.offer",
                    ),
                ),
            ],
            options={
                "ordering": ["expires_at"],
            },
        ),
        migrations.CreateModel(
            name="Passenger",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first_name", models.CharField(max_length=100)),
                ("last_name", models.CharField(max_length=100)),
                ("last_name_key", models.TextField(db_index=True)),
                (
                    "tier",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="The airline's own priority."
                    ),
                ),
                (
                    "assistance",
                    models.CharField(
                        blank=True, help_text="Codes, such as WCHR BLND.", max_length=60
                    ),
                ),
                (
                    "unaccompanied",
                    models.BooleanField(default=False, help_text="A minor who travels alone."),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="passengers",
                        to="rebooking.booking",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Recheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "booking",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rebooking.booking",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Ruling",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "head",
                    models.CharField(
                        choices=[
                            ("refund", "Refund"),
                            ("compensation", "Compensation"),
                            ("downgrade", "Repayment for a lower cabin"),
                            ("meal", "Meal voucher"),
                            ("hotel", "Hotel voucher"),
                        ],
                        max_length=16,
                    ),
                ),
                ("question", models.CharField(max_length=200)),
                ("amount_minor", models.PositiveBigIntegerField(help_text="For each passenger.")),
                ("currency", models.CharField(max_length=3)),
                ("note", models.TextField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rulings",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        help_text="Its journey's.",
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.flight",
                    ),
                ),
                (
                    "made_by",
                    models.ForeignKey(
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
            name="Segment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("frozen", "Refund waiting"),
                            ("replaced", "Replaced"),
                            ("given_up", "Given up for a refund"),
                            ("removed", "Removed by the airline"),
                            ("moved", "Moved by the airline"),
                            ("refunded_elsewhere", "Refunded Elsewhere"),
                        ],
                        default="active",
                        max_length=20,
                    ),
                ),
                (
                    "cabin",
                    models.CharField(
                        choices=[
                            ("economy", "Economy"),
                            ("premium", "Premium economy"),
                            ("business", "Business"),
                            ("first", "First"),
                        ],
                        default="economy",
                        max_length=8,
                    ),
                ),
                ("fare_minor", models.PositiveBigIntegerField(help_text="For each passenger.")),
                (
                    "taxes_minor",
                    models.PositiveBigIntegerField(default=0, help_text="On top of the fare."),
                ),
                (
                    "extras_minor",
                    models.PositiveBigIntegerField(default=0, help_text="On top of the fare."),
                ),
                ("flown", models.BooleanField(default=False)),
                (
                    "denied_boarding",
                    models.BooleanField(default=False, help_text="Against their will."),
                ),
                ("promised_departure", models.DateTimeField()),
                ("promised_arrival", models.DateTimeField()),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="segments",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="segments",
                        to="rebooking.flight",
                    ),
                ),
                (
                    "from_offer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="resulting_segments",
                        to="rebooking.offer",
                    ),
                ),
                (
                    "replaces",
                    models.ManyToManyField(
                        help_text="What it came in place of.",
                        related_name="replaced_by",
                        to="rebooking.segment",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="offer",
            name="segments",
            field=models.ManyToManyField(
                help_text="What it replaces.", related_name="+", to="rebooking.segment"
            ),
        ),
        migrations.CreateModel(
            name="Upload",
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
                    "kind",
                    models.CharField(
                        choices=[("flights", "Flights"), ("bookings", "Bookings")], max_length=16
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("checking", "Checking"),
                            ("ready", "Ready to import"),
                            ("refused", "Has problems"),
                            ("importing", "Importing"),
                            ("imported", "Imported"),
                            ("discarded", "Discarded"),
                        ],
                        db_index=True,
                        default="checking",
                        max_length=16,
                    ),
                ),
                ("options", models.JSONField(default=dict, help_text="As typed.")),
                (
                    "columns",
                    models.JSONField(
                        default=dict, help_text="The headers chosen by hand, by field."
                    ),
                ),
                (
                    "checks",
                    models.PositiveIntegerField(
                        default=1, help_text="Names the preview that is current."
                    ),
                ),
                (
                    "tries",
                    models.PositiveSmallIntegerField(default=0, help_text="At the present step."),
                ),
                ("percent_read", models.PositiveSmallIntegerField(default=0)),
                ("report", models.JSONField(default=dict)),
                ("uploaded_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "confirmed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "uploaded_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="UploadContent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.BinaryField()),
                (
                    "upload",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="rebooking.upload",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Waiver",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(help_text="Passengers see it.", max_length=60)),
                ("airports", models.JSONField()),
                ("first_day", models.DateField()),
                ("last_day", models.DateField()),
                (
                    "rebook_by",
                    models.DateField(help_text="The last day on which the new trip may begin."),
                ),
                ("published_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "ended_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "published_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="offer",
            name="waiver",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="offers",
                to="rebooking.waiver",
            ),
        ),
        migrations.CreateModel(
            name="ErasureRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("entered_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("waits_for", models.TextField(blank=True)),
                (
                    "due_at",
                    models.DateTimeField(
                        db_index=True, help_text="None once it is finished.", null=True
                    ),
                ),
                ("words_erased_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="erasure_requests",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "entered_by",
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
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("finished_at", None)),
                        fields=("booking",),
                        name="one_erasure_at_a_time",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Breakage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("trouble", models.CharField(max_length=24)),
                ("began_at", models.DateTimeField(help_text="When the airline made it known.")),
                (
                    "day",
                    models.DateField(help_text="That day or the flight's, whichever came first."),
                ),
                ("stands", models.BooleanField(default=True)),
                ("told_at", models.DateTimeField(null=True)),
                (
                    "refund_at",
                    models.DateTimeField(help_text="When to try an automatic refund.", null=True),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="breakages",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.flight",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("stands", True), ("told_at", None)),
                        fields=["day"],
                        name="untold_breakages",
                    ),
                    models.Index(fields=["refund_at"], name="automatic_refunds_due"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("booking", "flight", "trouble"), name="broken_once"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Hold",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "cabin",
                    models.CharField(
                        choices=[
                            ("economy", "Economy"),
                            ("premium", "Premium economy"),
                            ("business", "Business"),
                            ("first", "First"),
                        ],
                        default="economy",
                        max_length=8,
                    ),
                ),
                ("seats", models.PositiveSmallIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[("held", "Held"), ("taken", "Taken"), ("released", "Released")],
                        default="held",
                        max_length=16,
                    ),
                ),
                (
                    "flight",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="holds",
                        to="rebooking.flight",
                    ),
                ),
                (
                    "offer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="holds",
                        to="rebooking.offer",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        fields=["flight", "cabin", "state", "offer", "seats"], name="seats_out"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Confirmation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("confirming", "Confirming"),
                            ("confirmed", "Confirmed"),
                            ("refused", "Refused"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        default="confirming",
                        max_length=16,
                    ),
                ),
                (
                    "is_overdue",
                    models.BooleanField(
                        default=False, help_text="It has gone to staff unanswered."
                    ),
                ),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "source",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("answer", "The reservation system answered"),
                            ("booking_update", "The reservation system updated the booking"),
                            ("staff", "Staff recorded what the reservation system shows"),
                            ("flight_cancelled", "A new flight was cancelled"),
                            ("refund_rejected", "Finance rejected the refund"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "reason",
                    models.CharField(blank=True, help_text="For staff only.", max_length=500),
                ),
                (
                    "disputed_at",
                    models.DateTimeField(
                        help_text="When an answer first contradicted it.", null=True
                    ),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="confirmations",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "recorded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "offer",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="confirmations",
                        to="rebooking.offer",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "indexes": [models.Index(fields=["state", "id"], name="changes_by_state")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state__in", ["confirming", "confirmed"])),
                        fields=("offer",),
                        name="a_change_is_confirmed_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Acceptance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "channel",
                    models.CharField(
                        choices=[
                            ("web", "On the passenger's page"),
                            ("api", "Through the airline's own channel"),
                            ("phone", "By phone"),
                            ("in_person", "In person"),
                            ("chat", "In this conversation"),
                            ("law", "Automatically, by law"),
                        ],
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "recorded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "token",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="rebooking.acceptancetoken",
                    ),
                ),
                (
                    "offer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="acceptance",
                        to="rebooking.offer",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("channel", "law"), ("recorded_by", None), ("token", None)),
                            models.Q(
                                models.Q(("channel", "law"), _negated=True),
                                models.Q(
                                    ("token__isnull", False),
                                    ("recorded_by__isnull", False),
                                    _connector="XOR",
                                ),
                            ),
                            _connector="OR",
                        ),
                        name="consent_by_token_named_staff_or_law",
                    )
                ],
            },
        ),
        migrations.AddIndex(
            model_name="offer",
            index=models.Index(fields=["state", "expires_at"], name="offers_by_deadline"),
        ),
        migrations.AddIndex(
            model_name="offer",
            index=models.Index(fields=["state", "kind", "trip_checked_to"], name="offers_by_check"),
        ),
    ]
