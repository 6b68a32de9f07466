"""The ASGI application of one replica."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.routing import APIRoute
from fastapi_offline import FastAPIOffline
from sqlalchemy import select

from nfweave.models.service.resources import Health
from nfweave.orchestrator.rest import (
    accounts,
    activity,
    chains,
    defences,
    metrics,
    moves,
    network,
    ports,
    programs,
    protection,
    scaling,
    studies,
    synapses,
    ui,
)
from nfweave.orchestrator.rest.access import Access
from nfweave.orchestrator.rest.calls import ROOT, Replica, operator
from nfweave.orchestrator.rest.described import INTRODUCTION, TAGS, describe, problems
from nfweave.orchestrator.rest.problems import answer_errors
from nfweave.orchestrator.service.desk import Desk
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database

_ROUTERS = (
    chains.router,
    moves.router,
    defences.router,
    ports.router,
    synapses.router,
    programs.router,
    activity.router,
    network.router,
    protection.router,
    scaling.router,
    studies.router,
    accounts.router,
)


def create_app(database: Database, desk: Desk, driver: str = "simulated", rate_limit: float = 0) -> FastAPI:
    """`rate_limit` is in requests a second for each token, and 0 is none."""
    replica = Replica(database, desk, driver, rate_limit)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        replica.close()

    app = FastAPIOffline(
        title="nfweave",
        version=version("nfweave"),
        description=INTRODUCTION,
        openapi_tags=[{"name": name, "description": text} for name, text in TAGS.items()],
        generate_unique_id_function=lambda route: route.name,
        # The validator would send the document's address to another site.
        swagger_ui_parameters={"validatorUrl": None},
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        lifespan=lifespan,
    )
    app.state.replica = replica
    for router in _ROUTERS:
        app.include_router(router, prefix=ROOT, responses=problems(401, 403, 422, 429, 503))

    @app.get(f"{ROOT}/healthz", include_in_schema=False)
    @app.get("/healthz", tags=["Health"], responses=problems(503))
    async def get_health() -> Health:
        """Whether this replica can reach its database."""
        await replica.read(lambda connection: connection.scalar(select(tables.books.c.version)))
        return Health(status="ok")

    ui.mount(app)
    app.add_middleware(Access)
    metrics.mount(app, desk, database, operator)
    answer_errors(app, [route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)])
    describe(app)
    return app
