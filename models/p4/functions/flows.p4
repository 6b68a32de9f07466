// A packet's flow, and the table that holds flows. cells.py is the host's side of the table.
//
// The table is in registers, and has two ways of 2 ** BITS cells. A key has one place in each. Packets fill free
// cells themselves, and the host moves flows to their other places when both of a new one's are taken.
#define QUOTES
#include "packets.p4"

#define WAY (1 << BITS)

// As a forward packet has it.
struct key_t {
    bit<32> client;
    bit<32> server;
    bit<8> protocol;
    bit<16> client_port;
    bit<16> server_port;
}

// What an ICMP message is, if it is a query.
bool is_request(in transport_t transport) {
    return transport.first[15:8] == 8 || transport.first[15:8] == 13;
}

bool is_reply(in transport_t transport) {
    return transport.first[15:8] == 0 || transport.first[15:8] == 14;
}

bool is_error(in headers_t hdr) {
    bit<8> kind = hdr.transport.first[15:8];
    return hdr.ip.protocol == PROTO_ICMP && (kind - 3 < 3 || kind - 11 < 2);
}

// How many bytes of the quoted packet an error holds after that one's IP header. It is negative if not all of that.
int<32> quoted_bytes(in headers_t hdr) {
    bit<16> room = hdr.ip.total_length - header_bytes(hdr.ip) - 8;
    bit<16> held = hdr.quote.total_length < room ? hdr.quote.total_length : room;
    return (int<32>)((bit<32>)held - (bit<32>)header_bytes(hdr.quote));
}

bool is_readable(in headers_t hdr) {
    return hdr.quote_transport.isValid() && quoted_bytes(hdr) >= 8 && hdr.quote.version == 4 &&
           hdr.quote.fragment_offset == 0 && hdr.quote.src == hdr.ip.dst &&
           (hdr.quote.protocol != PROTO_ICMP || is_request(hdr.quote_transport) || is_reply(hdr.quote_transport));
}

void read_key(in ipv4_t ip, in transport_t transport, in bool forward, in bool has_ports, inout key_t key) {
    bit<16> src_port = 0;
    bit<16> dst_port = 0;
    if (has_ports) {
        if (ip.protocol == PROTO_TCP || ip.protocol == PROTO_UDP || ip.protocol == PROTO_SCTP) {
            src_port = transport.first;
            dst_port = transport.second;
        } else if (ip.protocol == PROTO_ICMP && is_request(transport)) {
            src_port = transport.third;
        } else if (ip.protocol == PROTO_ICMP && is_reply(transport)) {
            dst_port = transport.third;
        }
    }
    if (forward) {
        key = {ip.src, ip.dst, ip.protocol, src_port, dst_port};
    } else {
        key = {ip.dst, ip.src, ip.protocol, dst_port, src_port};
    }
}

// Gives false for an ICMP error whose quote cannot be read. A fragment's ports are 0.
bool identify(in headers_t hdr, in standard_metadata_t std, inout key_t key) {
    if (!is_fragment(hdr.ip) && is_error(hdr)) {
        read_key(hdr.quote, hdr.quote_transport, std.ingress_port != FORWARD, true, key);
        return is_readable(hdr);
    } else {
        read_key(hdr.ip, hdr.transport, std.ingress_port == FORWARD, !is_fragment(hdr.ip), key);
        return true;
    }
}

// What a cell holds: its key in two parts, and a value.
register<bit<64>>(2 * WAY) ends;
register<bit<64>>(2 * WAY) ports;  // the host has the top 16 bits
register<bit<64>>(2 * WAY) values;

// A flow's life is the time at which it ends, and then 8 bits of state.
#define IS_OVER(life) (life[63:8] <= (bit<56>)std.ingress_global_timestamp)
#define LIFE(idle, state) (((bit<56>)std.ingress_global_timestamp + idle) ++ state)
#define ENDS(key) (key.client ++ key.server)
#define PORTS(key, side) (side ++ key.protocol ++ key.client_port ++ key.server_port)

struct place_t {
    bit<32> index;
    bit<64> value;
    bool matches;  // it has the key, though the flow may be over
}

void look(in bit<64> wanted_ends, in bit<48> wanted_ports, inout place_t place) {
    bit<64> held_ends;
    bit<64> held_ports;
    ends.read(held_ends, place.index);
    ports.read(held_ports, place.index);
    values.read(place.value, place.index);
    place.matches = held_ends == wanted_ends && held_ports[47:0] == wanted_ports;
}

// The cell that has the key. Failing that it gives the first, unless that one's flow is alive.
void find(in bit<64> wanted_ends, in bit<48> wanted_ports, in standard_metadata_t std, inout place_t place) {
    bit<32> crc;
    hash(crc, HashAlgorithm.crc32_custom, 0, {wanted_ends, wanted_ports}, 1 << 32);
    // A CRC is linear, so neighbouring keys would share both their places if these were only some of its bits.
    place.index = (crc + (crc >> 32 - BITS)) & WAY - 1;
    look(wanted_ends, wanted_ports, place);
    if (!place.matches) {
        place_t other;
        other.index = ((crc >> 32 - BITS) - (crc >> 3)) & WAY - 1 | WAY;
        look(wanted_ends, wanted_ports, other);
        if (other.matches || !IS_OVER(place.value)) {
            place = other;
        }
    }
}

#ifndef FIRST_VERSION
#define FIRST_VERSION 1
#endif

// For each flow: its record's version, and then the low 32 bits of the time when that last rose.
register<bit<64>>(RECORDS) versions;

void raise_version(in bit<32> index, in bool known, in standard_metadata_t std) {
    bit<64> last = (bit<64>)(FIRST_VERSION - 1) << 32;
    if (known) {
        versions.read(last, index);
    }
    versions.write(index, (last[63:32] + 1) ++ std.ingress_global_timestamp[31:0]);
}

void claim(in bit<32> index, in bit<64> wanted_ends, in bit<48> wanted_ports) {
    ends.write(index, wanted_ends);
    ports.write(index, (bit<64>)wanted_ports);
}

// What the host has counted itself.
register<bit<64>>(REASONS) books;
