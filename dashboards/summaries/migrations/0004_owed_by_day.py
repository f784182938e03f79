from django.db import migrations, models


def start_afresh(apps, editor):
    """Jobs that asked to run unfunded no longer count, so each day is made again."""
    apps.get_model("summaries", "Summary").objects.filter(days=1).update(is_stale=True)


def leave_frames_uncompressed(apps, editor):
    """PostgreSQL would take longer to unpack them than a view may take in all."""
    if editor.connection.vendor == "postgresql":
        editor.execute("ALTER TABLE summaries_owedbyday ALTER COLUMN frame SET STORAGE EXTERNAL")


class Migration(migrations.Migration):
    dependencies = [("summaries", "0002_covered_time")]

    operations = [
        migrations.DeleteModel(name="Keeper"),
        migrations.DeleteModel(name="Dues"),
        migrations.CreateModel(
            name="OwedByDay",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.IntegerField()),
                ("hours", models.PositiveSmallIntegerField()),
                ("digest", models.CharField(db_index=True, max_length=32)),
                ("frame", models.BinaryField()),
            ],
            options={"constraints": [models.UniqueConstraint(fields=("day", "hours"), name="one_owed_a_day")]},
        ),
        migrations.RunPython(leave_frames_uncompressed, migrations.RunPython.noop),
        migrations.RunPython(start_afresh, migrations.RunPython.noop),
    ]
