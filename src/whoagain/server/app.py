"""Put the routes, the pages and the guards together."""

from importlib.metadata import version

from fastapi import FastAPI

from whoagain.server.errors import answer_errors
from whoagain.server.review import pages
from whoagain.server.routes import callers, labels
from whoagain.server.state import Service


def create_app(service: Service) -> FastAPI:
    # The stock pages of documentation load their scripts from a CDN.
    app = FastAPI(title="whoagain", version=version("whoagain"), docs_url=None, redoc_url=None)
    app.state.service = service
    answer_errors(app, service)
    for routes in (labels, callers, pages):
        app.include_router(routes.router)
    return app
