"""Errors, in the shape that OpenAI's clients show. None repeats a value from the request."""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

_FIELD = re.compile(r"[a-z_]{1,24}")
_MOST_FAULTS = 5


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    error = {"message": f"Backtrail: {message}", "type": "backtrail_error"}
    return JSONResponse({"error": error}, status, headers)


def word_refusals(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return refusal(422, "; ".join(map(_fault, error.errors()[:_MOST_FAULTS])))


def _fault(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return "the body is not valid JSON"
    if len(fault["loc"]) == 1:
        return "the body must be a JSON object, sent as application/json"
    # The name of an unknown field is the client's own text, and could be anything.
    place = (it if isinstance(it, int) or _FIELD.fullmatch(it) else "?" for it in fault["loc"][1:])
    return f"{'.'.join(map(str, place))}: {fault['msg']}"
