import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import rebooking.core.models.jobs


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("rebooking", "0001_initial"),
        ("review", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Breaker",
            fields=[
                ("name", models.CharField(max_length=220, primary_key=True, serialize=False)),
                ("failures", models.PositiveIntegerField(default=0, help_text="In a row.")),
                ("cause", models.TextField(blank=True)),
                ("opened_at", models.DateTimeField(null=True)),
                ("retry_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Spending",
            fields=[
                (
                    "day",
                    models.DateField(
                        default=django.utils.timezone.localdate, primary_key=True, serialize=False
                    ),
                ),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("microdollars", models.PositiveBigIntegerField(default=0)),
                ("unpriced_tokens", models.PositiveBigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="TraceExport",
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
                ("position", models.PositiveBigIntegerField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Turn",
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
                (
                    "model",
                    models.CharField(
                        blank=True, help_text="Chosen at its first round.", max_length=200
                    ),
                ),
                ("release", models.CharField(blank=True, max_length=64)),
                (
                    "sources",
                    models.JSONField(default=list, help_text="The passages that it retrieved."),
                ),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("drafted", "Drafted"),
                            ("handed_over", "Handed Over"),
                            ("overtaken", "Overtaken"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "mode",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("executor", "Executor"),
                            ("advisor", "Advisor"),
                            ("guardian", "Guardian"),
                        ],
                        help_text="By what it did.",
                        max_length=16,
                    ),
                ),
                (
                    "marked_mode",
                    models.CharField(
                        blank=True, help_text="By what the model said.", max_length=16
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="turns",
                        to="review.message",
                    ),
                ),
                (
                    "offers",
                    models.ManyToManyField(
                        help_text="Cards for its reply.", related_name="+", to="rebooking.offer"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Step",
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
                            ("triage", "Triage"),
                            ("round", "Round"),
                            ("tool", "Tool"),
                            ("fault", "Fault"),
                        ],
                        max_length=8,
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        help_text="Of the intent, the model or the tool.", max_length=200
                    ),
                ),
                (
                    "content",
                    models.TextField(blank=True, help_text="A Pydantic AI message, as JSON."),
                ),
                (
                    "details",
                    models.JSONField(
                        default=dict, help_text="Figures and codes, never anyone's words."
                    ),
                ),
                ("started_at", models.DateTimeField()),
                ("milliseconds", models.PositiveIntegerField()),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="steps",
                        to="agent.turn",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
