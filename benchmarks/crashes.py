"""Kills the service at random moments under load, and its database too, and checks that nothing is lost or leaked.

    python -m benchmarks.crashes [--database sqlite|postgresql] [--kills 100] [--seed 1]

After each kill the lease is ended at once, so that the next kill may find the reconciler at work and not waiting.
"""

import argparse
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from nfweave.orchestrator.store.database import Database
from nfweave.orchestrator.store.tables import leases
from tests.builders import line
from tests.databases import PostgreSQL
from tests.service.replicas import Replica, Storm

_KILLS_PER_CRASH = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="postgresql")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, crashes = random.Random(options.seed), 0
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = PostgreSQL() if options.database == "postgresql" else None
        if server:
            stack.callback(server.close)
        database = Database(url := server.new_database() if server else f"sqlite:///{folder / 'service.db'}")
        replica = stack.enter_context(Replica(folder, line(), url, "--no-simulate", "--rate-limit", "100000"))
        storm = Storm(replica)
        stack.callback(storm.end)
        for kill in range(options.kills):
            storm.wait_for(5)
            time.sleep(rng.uniform(0, 1))
            if server and kill % _KILLS_PER_CRASH == 0:
                server.crash()
                server.start()
                crashes += 1
                time.sleep(rng.uniform(0, 1))
            replica.kill()
            with database.writing() as connection:
                connection.execute(leases.update().values(expires=0))
            database.close()
            replica.start()
            replica.ready()
        storm.end()
        faults = storm.faults()
    print(f"{options.kills} kills, {crashes} database crashes, {storm.acknowledged:,} acknowledged requests")
    print("\n".join(faults) or "Nothing was lost or leaked")
    raise SystemExit(bool(faults))


if __name__ == "__main__":
    main()
