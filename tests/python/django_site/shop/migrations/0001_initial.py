"""Creates customers and their orders."""

from django.db import migrations, models


class Migration(migrations.Migration):
    operations = (
        migrations.CreateModel(
            "Customer",
            [("id", models.AutoField(primary_key=True)), ("name", models.CharField(max_length=50))],
        ),
        migrations.CreateModel(
            "Order",
            [
                ("id", models.AutoField(primary_key=True)),
                ("customer", models.ForeignKey("Customer", models.CASCADE)),
                ("total", models.DecimalField(max_digits=10, decimal_places=2)),
                ("placed", models.DateTimeField()),
                ("extras", models.JSONField(null=True)),
            ],
        ),
    )
