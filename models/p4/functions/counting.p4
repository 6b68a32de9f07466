// What the monitor and the elephant detector share. counting.py gives the numbers of the totals.
#include "flows.p4"

// A server opens a flow, and then counts its packet as a change.
const bit<32> FIRST_VERSION = 2;

counter(TOTALS, CounterType.packets_and_bytes) totals;

// A packet whose flow found both its places taken. The host makes room, and counts it.
struct crowded_t {
    key_t key;
    bit<32> octets;
    bool reverse;
}
