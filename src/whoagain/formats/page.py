"""The shell of an HTML page that runs no script and fetches nothing."""

from html import escape
from importlib.resources import files

_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
<main>
{body}
</main>
</html>
"""


def render_page(title: str, body: str, styled_by: str) -> str:
    """`title` is text and `body` is HTML. `styled_by` names the package that holds page.css."""
    style = files(styled_by).joinpath("page.css").read_text("utf-8")
    return _PAGE.format(title=escape(title), style=style, body=body)
