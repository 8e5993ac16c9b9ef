"""Widens the primary keys, and with them the foreign key."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("shop", "0003_customer_full_name"),)
    operations = (
        migrations.AlterField("customer", "id", models.BigAutoField(primary_key=True)),
        migrations.AlterField("order", "id", models.BigAutoField(primary_key=True)),
    )
