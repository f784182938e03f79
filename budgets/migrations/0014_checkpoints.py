import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("budgets", "0013_speeds_of_models"),
    ]

    operations = [
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("period", models.CharField(max_length=6)),
                ("last_day", models.DateField()),
                ("basis", models.CharField(max_length=64)),
                ("sums", models.JSONField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="budgets.treenode",
                    ),
                ),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("project", "period"), name="one_checkpoint")],
            },
        ),
    ]
