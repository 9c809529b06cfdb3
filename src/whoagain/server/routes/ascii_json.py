"""JSON that can hold any file's name and any transcript's text."""

import json

from fastapi.responses import JSONResponse


class AsciiJSON(JSONResponse):
    """Either may have half a surrogate pair, which JSON can escape and UTF-8 cannot encode."""

    def render(self, content: object) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()
