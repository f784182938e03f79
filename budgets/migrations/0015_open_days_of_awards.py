from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("budgets", "0014_checkpoints"),
    ]

    operations = [
        migrations.AddField(
            model_name="award",
            name="has_open_days",
            field=models.BooleanField(default=False),
        ),
    ]
