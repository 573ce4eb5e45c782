import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import rebooking.core.models.jobs


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0001_initial"),
        ("rebooking", "0001_initial"),
        ("review", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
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
            name="Pulse",
            fields=[
                ("queue", models.CharField(max_length=16, primary_key=True, serialize=False)),
                ("at", models.DateTimeField()),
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
                ("overdue_since", models.DateTimeField(null=True)),
                ("position", models.PositiveBigIntegerField()),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="MadeCase",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80, unique=True)),
                ("text", models.TextField(help_text="YAML: a list of one case.")),
                ("made_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revision", models.PositiveIntegerField(default=1)),
                ("retired", models.BooleanField(default=False)),
                (
                    "made_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "review",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="made_case",
                        to="review.review",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="OnCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("named_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "named_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("people", models.ManyToManyField(related_name="+", to=settings.AUTH_USER_MODEL)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Release",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("number", models.PositiveIntegerField(unique=True)),
                ("tools_digest", models.CharField(max_length=64)),
                ("model", models.CharField(max_length=200)),
                (
                    "body",
                    models.TextField(
                        help_text="Its content as JSON. Text, since jsonb would reorder it."
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("first_start", "Made by the first start"),
                            ("browser", "Drafted in the browser"),
                            ("files", "Drafted from files"),
                            ("desk_model", "DESK_MODEL changed"),
                            ("shipped", "The shipped files changed"),
                            ("tools", "An upgrade changed its tools"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "note",
                    models.CharField(
                        blank=True, help_text="What it is meant to change.", max_length=200
                    ),
                ),
                ("drafted_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "drafted_by",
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
        migrations.CreateModel(
            name="ReadinessRun",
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
                    "results",
                    models.JSONField(default=list, help_text="Each a `readiness.results.Result`."),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent.release",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Evaluation",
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
                ("case_set", models.CharField(help_text="A hash of every case.", max_length=64)),
                (
                    "cases",
                    models.JSONField(
                        help_text="The name and spec section of each, and if it is held out."
                    ),
                ),
                ("trials", models.PositiveSmallIntegerField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("running", "Running"),
                            ("finished", "Finished"),
                            ("stopped", "Stopped"),
                        ],
                        default="running",
                        max_length=8,
                    ),
                ),
                ("why_stopped", models.TextField(blank=True)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "started_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "against",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent.release",
                    ),
                ),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="evaluations",
                        to="agent.release",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("release", models.CharField(max_length=64)),
                ("case", models.CharField(max_length=80)),
                ("trial", models.PositiveSmallIntegerField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("passed", "Passed"),
                            ("failed", "Failed"),
                            ("outage", "No answer from the model"),
                            ("error", "Could not be played"),
                        ],
                        max_length=8,
                    ),
                ),
                ("faults", models.JSONField(default=list)),
                ("broken", models.JSONField(default=list)),
                ("behaviour", models.JSONField(default=list)),
                ("transcript", models.JSONField(default=list)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("microdollars", models.PositiveBigIntegerField(null=True)),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="results",
                        to="agent.evaluation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RollbackPlan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "way",
                    models.CharField(
                        choices=[
                            ("earlier_release", "Roll back to the earlier release"),
                            ("kill_switch", "Throw the kill switch"),
                        ],
                        max_length=16,
                    ),
                ),
                ("text", models.TextField()),
                ("written_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "written_by",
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
            name="Rollout",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "way",
                    models.CharField(
                        choices=[
                            ("first_start", "The first start"),
                            ("steps", "Step by step"),
                            ("switch", "Switched to at once"),
                            ("upgrade", "An upgrade changed the tools"),
                            ("restored", "Restored by a rollback"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("trial", "Rolling out"),
                            ("live", "Live"),
                            ("replaced", "Replaced"),
                            ("retired", "Retired"),
                            ("rolled_back", "Rolled back"),
                        ],
                        db_index=True,
                        max_length=16,
                    ),
                ),
                (
                    "percent",
                    models.PositiveSmallIntegerField(
                        default=100, help_text="Of new conversations."
                    ),
                ),
                ("began_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("step_began_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "tallied_before",
                    models.JSONField(default=dict, help_text="In the hour that its step began."),
                ),
                (
                    "judged_until",
                    models.DateTimeField(help_text="When its trial ended.", null=True),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                ("ending", models.TextField(blank=True, help_text="Why it was rolled back.")),
                (
                    "against",
                    models.ForeignKey(
                        help_text="Live when it began.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent.release",
                    ),
                ),
                (
                    "began_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="rollouts",
                        to="agent.release",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("percent", models.PositiveSmallIntegerField()),
                (
                    "rollout",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="agent.rollout",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "of",
                    models.CharField(
                        choices=[
                            ("first_start", "Made by the first start"),
                            ("browser", "Drafted in the browser"),
                            ("files", "Drafted from files"),
                            ("desk_model", "DESK_MODEL changed"),
                            ("shipped", "The shipped files changed"),
                            ("tools", "An upgrade changed its tools"),
                        ],
                        max_length=16,
                    ),
                ),
                ("value", models.CharField(max_length=200)),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "drafted",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent.release",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Signature",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "team",
                    models.CharField(
                        choices=[
                            ("lead", "the contact centre"),
                            ("approver", "Finance"),
                            ("admin", "administration"),
                        ],
                        max_length=16,
                    ),
                ),
                ("spec_digest", models.CharField(max_length=64)),
                ("signed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("withdrawn_at", models.DateTimeField(null=True)),
                (
                    "appointment",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="core.appointment",
                    ),
                ),
                (
                    "staff",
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
                ("overdue_since", models.DateTimeField(null=True)),
                (
                    "model",
                    models.CharField(
                        blank=True, help_text="Chosen at its first round.", max_length=200
                    ),
                ),
                (
                    "release",
                    models.CharField(blank=True, help_text="Chosen when it starts.", max_length=64),
                ),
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
                (
                    "rollout",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="agent.rollout",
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
        migrations.CreateModel(
            name="Explanation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("case_set", models.CharField(max_length=64)),
                ("case", models.CharField(max_length=80)),
                ("reason", models.TextField()),
                ("given_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "given_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "against",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent.release",
                    ),
                ),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="agent.release",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("release", "against", "case_set", "case"), name="explained_once"
                    )
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="evaluation",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "running")),
                fields=("state",),
                name="one_evaluation_at_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="result",
            constraint=models.UniqueConstraint(
                fields=("evaluation", "release", "case", "trial"), name="each_trial_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="rollout",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ["trial", "live"])),
                fields=("state",),
                name="one_live_release_and_one_on_trial",
            ),
        ),
    ]
