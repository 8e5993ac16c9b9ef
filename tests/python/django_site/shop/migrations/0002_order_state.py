"""Adds a NOT NULL column. Django gives it a default, and then drops the default."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("shop", "0001_initial"),)
    operations = (
        migrations.AddField("order", "state", models.CharField(max_length=20, default="open")),
    )
