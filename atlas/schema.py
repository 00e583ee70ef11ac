"""The record's JSON Schema. `python -m atlas.manual` writes it to docs/record.schema.json."""

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from atlas.files import Json
from atlas.tasks import TASKS


def record_schema() -> Json:
    models = dict.fromkeys(task.record_type for task in TASKS.values())
    references, definitions = models_json_schema([(model, "validation") for model in models])
    by_task = [
        {"properties": {"task": {"const": name}}, **references[task.record_type, "validation"]}
        for name, task in TASKS.items()
    ]
    about = {"$schema": GenerateJsonSchema.schema_dialect, "title": "An audio-atlas record"}
    return about | {"oneOf": by_task} | definitions
