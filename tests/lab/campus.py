"""The network of the end-to-end tests and of the benchmark: a ring a, b, c, and a spur from b to d."""

from itertools import count

from nfweave.lab.traffic import until

SCENARIO = {
    "name": "campus",
    "topology": {
        "sites": ["a", "b", "c", "d"],
        "prefixes": {"a": "10.1.0.0/16", "b": "10.2.0.0/16", "c": "10.3.0.0/16", "d": "10.4.0.0/16"},
        "link_capacity": "100Gbps",
        "link_latency": "10us",
        "links": [
            {"between": ["a", "b"]},
            {"between": ["b", "c"]},
            {"between": ["a", "c"], "latency": "100us", "availability": 0.999},
            {"between": ["b", "d"]},
        ],
    },
    "devices": [
        {"name": "server", "count": {"b": 2, "d": 1}, "cost": 1, "capacity": {"cores": 32}, "availability": 0.99}
    ],
}
OPEN = {"default": "allow"}

_numbers = count(1)


def chain(*functions, firewall=OPEN, number=None, **keys):
    """From a to c, with addresses that no other has."""
    number = number or next(_numbers)
    config = {"firewall": firewall, "nat": {"public": f"203.0.113.{number}"}}
    return {
        "name": f"chain-{number}",
        "from": "a",
        "to": "c",
        "functions": list(functions),
        "rate": "1Gbps",
        "match": {"src": f"172.16.{number}.0/24", "dst": f"172.17.{number}.0/24"},
        "config": {name: config[name] for name in functions if name in config},
        **keys,
    }


def far_address(booked):
    return booked["addresses"][0]["dst"]


def devices_of(walk):
    return [name.partition("@")[2] for name in walk["instances"]]


def finish(api, answer):
    """Waits for the operation that a call has started."""
    assert answer.status_code == 202, answer.text
    where = f"operations/{answer.json()['id']}"
    assert until(lambda: api.get(where).json()["state"] != "pending", 120)
    assert (done := api.get(where).json())["state"] == "succeeded", done


def delete_all(api):
    for answer in [api.delete(f"chains/{each['id']}") for each in api.get("chains?limit=1000").json()["items"]]:
        finish(api, answer)


def all_is_up(api):
    network = api.get("network").raise_for_status().json()
    return not any(each["down"] for kind in ("sites", "links", "devices") for each in network[kind])


def move_to_and_fro(api, booked, times):
    """Its functions go to the server at d and back. Gives each route that it took."""
    where, routes = f"chains/{booked['id']}", []
    for turn in range(times):
        pin = dict.fromkeys(api.get(where).json()["functions"], "db"[turn % 2])
        finish(api, api.patch(where, json={"pin": pin}))
        routes.append(api.get(where).json()["routes"][0]["sites"])
    return routes
