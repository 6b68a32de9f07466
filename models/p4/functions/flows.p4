// The table that holds flows. cells.py is the host's side of it.
//
// It is in registers, and has two ways of 2 ** BITS cells. A key has one place in each. Packets fill free cells
// themselves, and the host moves flows to their other places when both of a new one's are taken.
#define QUOTES
#include "packets.p4"

#define WAY (1 << BITS)

// What a cell holds: its key in two parts, and a value.
register<bit<64>>(2 * WAY) ends;
register<bit<64>>(2 * WAY) ports;  // the host has the top 16 bits
register<bit<64>>(2 * WAY) values;

// As a forward packet has it.
struct key_t {
    bit<64> ends;   // the client's address, and the server's
    bit<48> ports;  // a side that is not 0, the protocol, the client's port, and the server's
}

void identify(in metadata_t meta, in standard_metadata_t std, in bit<8> reverse_side, out key_t key) {
    if (std.ingress_port == FORWARD) {
        key.ends = meta.src ++ meta.dst;
        key.ports = (8w1 ++ meta.protocol ++ meta.src_port) ++ meta.dst_port;
    } else {
        key.ends = meta.dst ++ meta.src;
        key.ports = (reverse_side ++ meta.protocol ++ meta.dst_port) ++ meta.src_port;
    }
}

// Where a packet goes when its host must see it first.
const bit<9> HOST = 510;

// A flow's life is 8 bits of state, and then the time at which it ends.
#define IS_ALIVE(life) ((now - life)[55:55] == 1)

struct place_t {
    bit<32> index;
    bit<64> value;
    bool matches;  // it has the key, though the flow may be over
}

void look(in key_t key, inout place_t place) {
    bit<64> held_ends;
    bit<64> held_ports;
    ends.read(held_ends, place.index);
    ports.read(held_ports, place.index);
    values.read(place.value, place.index);
    held_ends = held_ends ^ key.ends;
    held_ports = held_ports ^ (bit<64>)key.ports;
    if (held_ends == 0 && held_ports[47:0] == 0) @likely {
        place.matches = true;
    }
}

// The cell that has the key. Failing that it gives the first, unless that one's flow is alive.
void find(in key_t key, in bit<64> now, inout place_t place) {
    bit<32> crc;
    hash(crc, HashAlgorithm.crc32_custom, 0, key, 1 << 32);
    // A CRC is linear, so neighbouring keys would share both their places if these were only some of its bits.
    place.index = (bit<32>)(crc + (crc >> 32 - BITS))[BITS - 1:0];
    look(key, place);
    if (!place.matches) @unlikely {
        place_t other = {((crc >> 32 - BITS) - (crc >> 3)) & WAY - 1 | WAY, 0, false};
        look(key, other);
        if (other.matches || IS_ALIVE(place.value)) {
            place = other;
        }
    }
}

void claim(in bit<32> index, in key_t key) {
    ends.write(index, key.ends);
    ports.write(index, (bit<64>)key.ports);
}

// For each flow: its record's version, and then the low 32 bits of the time when that last rose.
register<bit<64>>(RECORDS) versions;

void set_version(in bit<32> index, in bit<32> version, in bit<64> now) {
    versions.write(index, version ++ now[31:0]);
}

void raise_version(in bit<32> index, in bit<64> now) {
    bit<64> last;
    versions.read(last, index);
    set_version(index, last[63:32] + 1, now);
}

// What the host has counted itself.
register<bit<64>>(REASONS) books;
