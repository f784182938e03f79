import django.db.models.deletion
from django.db import migrations, models

from common.unchecked_links import StopChecking


class Migration(migrations.Migration):
    dependencies = [
        ("budgets", "0004_summaries"),
    ]

    operations = [
        StopChecking(
            model_name="dailyusage",
            name="account",
            field=models.ForeignKey(
                db_constraint=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="budgets.account"
            ),
        ),
        StopChecking(
            model_name="dailyusage",
            name="model",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="budgets.gpumodel",
            ),
        ),
        StopChecking(
            model_name="dailyusage",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="budgets.treenode",
            ),
        ),
        StopChecking(
            model_name="segment",
            name="account",
            field=models.ForeignKey(
                db_constraint=False, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="budgets.account"
            ),
        ),
        StopChecking(
            model_name="segment",
            name="model",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="budgets.gpumodel",
            ),
        ),
        StopChecking(
            model_name="segment",
            name="project",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="budgets.treenode",
            ),
        ),
    ]
