from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler_bridge", "0015_shares_by_model"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("state", "preempted")), fields=["job"], name="preempted_runs"),
        ),
    ]
