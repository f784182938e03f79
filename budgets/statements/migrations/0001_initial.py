import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import common.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("budgets", "0012_earmarks"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="UnfundedBilling",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("since", models.DateField(unique=True)),
                ("is_billed", models.BooleanField()),
            ],
            options={
                "ordering": ["since"],
            },
        ),
        migrations.CreateModel(
            name="IssuedStatement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField(unique=True)),
                ("first_day", models.DateField(unique=True)),
                ("currency", models.TextField()),
                ("at_s", models.BigIntegerField(default=common.clock.now_s)),
                (
                    "actor",
                    models.ForeignKey(
                        blank=True,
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
            name="IssuedLine",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("month", models.CharField(max_length=7)),
                ("cost_centre", models.TextField(blank=True)),
                ("model", models.TextField(blank=True)),
                (
                    "kind",
                    models.CharField(
                        choices=[("funded", "Funded usage"), ("unfunded", "Unfunded usage"), ("credit", "Refund")],
                        max_length=10,
                    ),
                ),
                ("part_seconds", models.BigIntegerField()),
                ("unpriced_part_seconds", models.BigIntegerField()),
                ("refunded_s", models.BigIntegerField()),
                ("unpriced_refunded_s", models.BigIntegerField()),
                ("cents", models.BigIntegerField()),
                ("path", models.TextField()),
                ("reference", models.TextField(blank=True)),
                (
                    "award",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="budgets.award"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="budgets.treenode"
                    ),
                ),
                (
                    "statement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="lines",
                        to="statements.issuedstatement",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
    ]
