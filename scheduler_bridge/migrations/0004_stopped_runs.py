from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler_bridge", "0003_unchecked_links"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("stopped_for__isnull", False)), fields=["stopped_for"], name="stopped_runs"
            ),
        ),
    ]
