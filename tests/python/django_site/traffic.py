"""Inserts, updates and deletes rows of whichever models a project has, through Django's ORM."""

import itertools
from decimal import Decimal

from django.db.migrations.state import StateApps
from django.db.models import Field, Model
from django.utils import timezone

numbers = itertools.count(1)


def value_for(field: Field) -> object:
    number = next(numbers)
    match field.get_internal_type():
        case "ForeignKey":
            return field.related_model.objects.order_by("pk").last()
        case "CharField" | "TextField":
            return f"é{number}"
        case "BooleanField":
            return number % 2 == 0
        case "DateTimeField":
            return timezone.now()
        case "DecimalField":
            return Decimal(number) / 100
        case "JSONField":
            return {"number": number}
        case _:
            return number % 1000


def new_values(model: type[Model]) -> dict[str, object]:
    fields = model._meta.concrete_fields
    return {field.name: value_for(field) for field in fields if not field.db_returning}


def write_round(models: StateApps) -> None:
    """Leaves each table with one more row. Django itself deletes the rows that refer to a row."""
    for model in models.get_models(include_auto_created=True):
        values = new_values(model)
        if None in values.values():
            continue
        model.objects.get_or_create(**values)
        if model._meta.auto_created:
            continue
        row = model.objects.create(**new_values(model))
        changes = new_values(model)
        changes.pop(model._meta.pk.name, None)
        model.objects.filter(pk=row.pk).update(**changes)
        row.delete()
