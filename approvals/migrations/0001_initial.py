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
            name="Reconciliation",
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
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("payouts_checked", models.PositiveIntegerField(default=0)),
                ("problem", models.CharField(blank=True, max_length=300)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ClosedMonth",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("month", models.DateField(unique=True)),
                ("closed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sha256", models.CharField(help_text="Of its export.", max_length=64)),
                (
                    "closed_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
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
                        choices=[("approved", "Approved"), ("rejected", "Rejected")], max_length=16
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("amount_minor", models.PositiveBigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("request_digest", models.CharField(max_length=64)),
                ("booking_revision", models.PositiveIntegerField()),
                ("booking_total_cents", models.PositiveBigIntegerField(default=0)),
                ("decided_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "approver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "lower_offer",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lowered_by",
                        to="rebooking.offer",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ExchangeRate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("currency", models.CharField(db_index=True, max_length=3)),
                ("dollars_per_unit", models.DecimalField(decimal_places=9, max_digits=14)),
                (
                    "dated",
                    models.DateTimeField(
                        help_text="When it was true, which is what its age counts from."
                    ),
                ),
                ("needs_a_second", models.BooleanField(default=False)),
                ("entered_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "entered_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "jump_from",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.exchangerate",
                    ),
                ),
            ],
            options={
                "ordering": ["dated", "id"],
            },
        ),
        migrations.CreateModel(
            name="PaymentRun",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField(unique=True)),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Payout",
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
                    "key",
                    models.UUIDField(
                        default=uuid.uuid4, help_text="The idempotency key.", unique=True
                    ),
                ),
                ("gateway", models.CharField(max_length=16)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("cleared", "Cleared"),
                            ("sent", "Sent"),
                            ("paid", "Paid"),
                            ("failed", "Failed"),
                            ("recalled", "Recalled"),
                        ],
                        db_index=True,
                        default="cleared",
                        max_length=16,
                    ),
                ),
                ("reference", models.CharField(blank=True, max_length=100)),
                ("failure", models.CharField(blank=True, max_length=300)),
                ("cleared_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sent_at", models.DateTimeField(db_index=True, null=True)),
                ("settled_at", models.DateTimeField(null=True)),
                (
                    "decision",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payouts",
                        to="approvals.decision",
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="payouts",
                        to="approvals.paymentrun",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="GatewayEvent",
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
                ("event_id", models.CharField(max_length=255, unique=True)),
                (
                    "payout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.payout",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="RateCheck",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("confirmed", models.BooleanField()),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "approver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "rate",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="second_look",
                        to="approvals.exchangerate",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("content", models.BinaryField()),
                ("content_type", models.CharField(max_length=32)),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                (
                    "offer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="receipt",
                        to="rebooking.offer",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Difference",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reference", models.CharField(blank=True, max_length=100)),
                ("in_ledger", models.CharField(max_length=200)),
                ("at_gateway", models.CharField(max_length=200)),
                (
                    "payout",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.payout",
                    ),
                ),
                (
                    "reconciliation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="differences",
                        to="approvals.reconciliation",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="RefundRequest",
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
                ("payee", models.CharField(max_length=120)),
                (
                    "customer",
                    models.CharField(
                        db_index=True, help_text="A hash of the e-mail.", max_length=64
                    ),
                ),
                ("release", models.CharField(blank=True, max_length=64)),
                ("amount_minor", models.PositiveBigIntegerField()),
                (
                    "taxes_minor",
                    models.PositiveBigIntegerField(default=0, help_text="Part of the amount."),
                ),
                (
                    "extras_minor",
                    models.PositiveBigIntegerField(default=0, help_text="Part of the amount."),
                ),
                ("currency", models.CharField(max_length=3)),
                (
                    "usd_cents",
                    models.PositiveBigIntegerField(
                        help_text="None without a fresh rate.", null=True
                    ),
                ),
                ("booking_revision", models.PositiveIntegerField()),
                (
                    "requested_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now),
                ),
                ("due_at", models.DateTimeField()),
                ("due_rule", models.CharField(max_length=100)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("in_veto_window", "In veto window"),
                            ("awaiting_approval", "Awaiting approval"),
                            ("paying", "Paying"),
                            ("paid", "Paid"),
                            ("rejected", "Rejected"),
                            ("withdrawn", "Withdrawn"),
                            ("failed", "Failed"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reasons", models.JSONField(default=list)),
                (
                    "reminded",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "None"), (1, "Ageing"), (2, "Nearly Overdue"), (3, "Overdue")],
                        default=0,
                    ),
                ),
                (
                    "is_reserved",
                    models.BooleanField(
                        default=False, help_text="Against the caps, until it leaves."
                    ),
                ),
                ("left_by_itself_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="refund_requests",
                        to="rebooking.booking",
                    ),
                ),
                (
                    "offer",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="refund_request",
                        to="rebooking.offer",
                    ),
                ),
                (
                    "rate",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="approvals.exchangerate",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Question",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("text", models.TextField()),
                ("asked_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("answer", models.TextField(blank=True)),
                ("answered_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "answered_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "asked_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="questions",
                        to="approvals.refundrequest",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="payout",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="payouts",
                to="approvals.refundrequest",
            ),
        ),
        migrations.CreateModel(
            name="JournalLine",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "entry",
                    models.PositiveSmallIntegerField(help_text="Counts from 1 for each request."),
                ),
                ("day", models.DateField()),
                ("month", models.DateField(db_index=True, help_text="Its first day.")),
                (
                    "account",
                    models.CharField(
                        choices=[
                            ("fare", "Fares refunded"),
                            ("tax", "Taxes refunded"),
                            ("extras", "Extras refunded"),
                            ("compensation", "Compensation"),
                            ("vouchers", "Vouchers granted"),
                            ("payable", "Owed to passengers"),
                            ("voucher_liability", "Vouchers issued"),
                            ("cash", "Paid out"),
                        ],
                        max_length=20,
                    ),
                ),
                ("currency", models.CharField(max_length=3)),
                ("debit_minor", models.BigIntegerField(help_text="A credit is negative.")),
                ("locator", models.CharField(max_length=12)),
                ("memo", models.CharField(max_length=100)),
                ("reference", models.CharField(blank=True, max_length=120)),
                (
                    "payout",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="journal",
                        to="approvals.payout",
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="journal",
                        to="approvals.refundrequest",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.AddField(
            model_name="decision",
            name="request",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="decisions",
                to="approvals.refundrequest",
            ),
        ),
        migrations.CreateModel(
            name="Voucher",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("code", models.CharField(max_length=24, unique=True)),
                ("issued_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_on", models.DateField()),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="voucher",
                        to="approvals.refundrequest",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="refundrequest",
            index=models.Index(fields=["state", "due_at"], name="requests_by_deadline"),
        ),
        migrations.AddIndex(
            model_name="refundrequest",
            index=models.Index(
                condition=models.Q(("state__in", ["awaiting_approval", "failed"])),
                fields=["due_at", "id"],
                name="finance_queue",
            ),
        ),
        migrations.AddIndex(
            model_name="refundrequest",
            index=models.Index(
                fields=[
                    "state",
                    "currency",
                    "due_at",
                    "requested_at",
                    "amount_minor",
                    "kind",
                    "reasons",
                ],
                name="totals_of_requests",
            ),
        ),
        migrations.AddIndex(
            model_name="refundrequest",
            index=models.Index(
                condition=models.Q(("is_reserved", True)), fields=["id"], name="reserved_requests"
            ),
        ),
        migrations.AddConstraint(
            model_name="refundrequest",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("currency", "USD"), _negated=True),
                    models.Q(("usd_cents", models.F("amount_minor")), ("usd_cents__isnull", False)),
                    _connector="OR",
                ),
                name="dollars_are_worth_their_face",
            ),
        ),
        migrations.AddConstraint(
            model_name="payout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["cleared", "sent", "paid"])),
                fields=("request",),
                name="a_request_pays_once",
            ),
        ),
    ]
