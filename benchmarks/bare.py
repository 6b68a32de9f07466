"""The yardstick for admission: a FastAPI endpoint that commits one row.

python -m benchmarks.bare DATABASE PORT
"""

import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from sqlalchemy import JSON, Column, Integer, MetaData, Table, insert

from nfweave.orchestrator.store.database import Database


def main() -> None:
    database, app = Database(sys.argv[1]), FastAPI()
    rows = Table("rows", MetaData(), Column("id", Integer, primary_key=True), Column("body", JSON))
    rows.create(database.engine)

    @app.post("/v1/chains", status_code=202)
    def create(body: dict[str, Any]) -> dict[str, Any]:
        with database.engine.begin() as connection:
            return {"id": connection.scalar(insert(rows).returning(rows.c.id), {"body": body})}

    uvicorn.run(app, port=int(sys.argv[2]), log_level="warning")


if __name__ == "__main__":
    main()
