from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("scheduler_bridge", "0014_futures"),
    ]

    operations = [
        migrations.AddField(
            model_name="projectshare",
            name="by_model",
            field=models.JSONField(blank=True, null=True),
        ),
    ]
