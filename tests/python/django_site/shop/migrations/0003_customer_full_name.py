"""Renames a column."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("shop", "0002_order_state"),)
    operations = (migrations.RenameField("customer", "name", "full_name"),)
