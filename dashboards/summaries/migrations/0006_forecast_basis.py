from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("summaries", "0005_owed_by_quarter"),
    ]

    operations = [
        migrations.CreateModel(
            name="ForecastBasis",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("made_s", models.BigIntegerField()),
                ("widths", models.JSONField()),
                ("in_hand", models.BinaryField()),
            ],
        ),
    ]
