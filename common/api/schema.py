"""Adds to the OpenAPI schema what all operations share."""

from typing import Any

_TEXT = {"type": "string"}
_FAULT = {
    "type": "object",
    "properties": {
        "row": {"type": "integer", "nullable": True},
        "column": _TEXT | {"nullable": True},
        "message": _TEXT,
    },
}
_ERROR = {
    "type": "object",
    "required": ["code", "detail", "field"],
    "properties": {
        "code": _TEXT,
        "detail": _TEXT,
        "field": _TEXT | {"nullable": True},
        "fields": {"type": "object", "additionalProperties": _TEXT, "description": "With the code `invalid`."},
        "faults": {"type": "array", "items": _FAULT, "description": "With the code `bad_file`."},
    },
}


def add_errors(result: dict[str, Any], **context: Any) -> dict[str, Any]:
    result["components"]["schemas"]["Error"] = _ERROR
    for operations in result["paths"].values():
        for operation in operations.values():
            content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
            operation["responses"]["4XX"] = {"description": "Refused. Nothing was changed.", "content": content}
    return result
