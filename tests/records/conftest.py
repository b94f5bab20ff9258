import json

import jsonschema
import pytest
from records.sample_records import saved


@pytest.fixture
def folder(tmp_path):
    saved(tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture(scope="session")
def schema(shared):
    """A validator of Cloudflare's own schema, with its one keyword that is not standard."""

    def visible(validator, wanted, value, schema):
        if isinstance(value, str) and not value.strip(" \n\u200b"):
            yield jsonschema.ValidationError("nothing visible")

    kind = jsonschema.validators.extend(jsonschema.Draft7Validator, {"visibleContent": visible})
    return kind(json.loads((shared / "schemas/cloudflare-findings.schema.json").read_text()))
