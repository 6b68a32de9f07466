// What the catalogue's functions share: their headers, and a parser that accepts only whole IPv4 packets.
//
// With QUOTES defined, it also reads the packet that an ICMP error quotes. base.py defines the number of each
// reason for a drop, in capitals.
#include <nfweave.p4>

// A packet with one of the last two is whole.
error { NotIp, NotIpv4, TwoTags, Malformed, Fragment, Unreadable }

// The first 8 bytes after an IP header, which is as much as an ICMP error has to quote.
header transport_t {
    bit<16> first;   // the source port, or ICMP's type and code
    bit<16> second;  // the destination port, or ICMP's checksum
    bit<16> third;   // UDP's length, or ICMP's identifier
    bit<16> fourth;  // UDP's checksum
}

header tcp_rest_t {
    bit<32> acknowledged;
    bit<4> data_offset;
    bit<4> reserved;
    bit<8> flags;
    bit<16> window;
    bit<16> checksum;
}

struct headers_t {
    ethernet_t ethernet;
    vlan_t vlan;
    ipv4_t ip;
    ipv4_options_t options;
    transport_t transport;
    tcp_rest_t tcp;
    ipv4_t quote;
    ipv4_options_t quote_options;
    transport_t quote_transport;
    tcp_rest_t quote_tcp;
}

struct metadata_t {
    // The packet's flow, in the packet's own direction. A fragment's ports are 0.
    bit<32> src;
    bit<32> dst;
    bit<8> protocol;
    bit<16> src_port;
    bit<16> dst_port;
    bool is_error;     // with a quote that could be read
    bool has_trailer;  // after an error's IP packet
}

#define HEADER_BYTES(ip) ((bit<16>)ip.ihl << 2)
#define IS_LAST(ip) (ip.flags[0:0] == 0)
#define REFUSE(name, why) state name { verify(false, why); transition reject; }

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    bit<32> ip_start;
    bit<16> ip_bytes;

    state start {
        packet.extract(hdr.ethernet);
        ip_start = 14;
        transition select(hdr.ethernet.ether_type) {
            TYPE_IPV4: ip;
            TYPE_VLAN: vlan;
            TYPE_QINQ: vlan;
            TYPE_IPV6: not_ipv4;
            default: not_ip;
        }
    }
    @unlikely state vlan {
        packet.extract(hdr.vlan);
        ip_start = 18;
        transition select(hdr.vlan.ether_type) {
            TYPE_IPV4: ip;
            TYPE_VLAN: two_tags;
            TYPE_QINQ: two_tags;
            TYPE_IPV6: not_ipv4;
            default: not_ip;
        }
    }
    state ip {
        packet.extract(hdr.ip);
        meta.src = hdr.ip.src;
        meta.dst = hdr.ip.dst;
        meta.protocol = hdr.ip.protocol;
        ip_bytes = 20;
        transition select(hdr.ip.version, hdr.ip.ihl, hdr.ip.total_length) {
            (_, _, 0 .. 19): malformed;
            (4, 5, _): transport;
            (4, 6 .. 15, _): options;
            default: malformed;
        }
    }
    @unlikely state options {
        ip_bytes = HEADER_BYTES(hdr.ip);
        verify(hdr.ip.total_length >= ip_bytes, error.Malformed);
        packet.extract(hdr.options, IPV4_OPTION_BITS(hdr.ip));
        transition transport;
    }
    state transport {
        verify(std.packet_length >= (bit<32>)hdr.ip.total_length + ip_start, error.PacketTooShort);
        transition select(hdr.ip.fragment_offset, hdr.ip.protocol) {
            (0, PROTO_TCP): tcp;
            (0, PROTO_UDP): udp;
            (0, PROTO_ICMP): icmp;
            (0, PROTO_SCTP): sctp;
            (0, _): other;
            default: fragment;
        }
    }
    state tcp {
        verify(hdr.ip.total_length >= ip_bytes + 20, error.Malformed);
        packet.extract(hdr.transport);
        packet.extract(hdr.tcp);
        verify(hdr.tcp.data_offset >= 5, error.Malformed);
        verify(hdr.ip.total_length >= ((bit<16>)hdr.tcp.data_offset << 2) + ip_bytes, error.Malformed);
        transition ports;
    }
    state udp {
        verify(hdr.ip.total_length >= ip_bytes + 8, error.Malformed);
        packet.extract(hdr.transport);
        verify(hdr.transport.third >= 8, error.Malformed);
        verify(IS_LAST(hdr.ip), error.Fragment);
        verify(hdr.ip.total_length - ip_bytes >= hdr.transport.third, error.Malformed);
        transition ports;
    }
    @unlikely state sctp {
        verify(hdr.ip.total_length >= ip_bytes + 12, error.Malformed);
        packet.extract(hdr.transport);
        transition ports;
    }
    state ports {
        verify(IS_LAST(hdr.ip), error.Fragment);
        meta.src_port = hdr.transport.first;
        meta.dst_port = hdr.transport.second;
        transition accept;
    }
    @unlikely state other {
        verify(IS_LAST(hdr.ip), error.Fragment);
        transition accept;
    }
    @unlikely state icmp {
        verify(hdr.ip.total_length >= ip_bytes + 8, error.Malformed);
        verify(IS_LAST(hdr.ip), error.Fragment);
        packet.extract(hdr.transport);
        transition select(hdr.transport.first[15:8]) {
            8: request;
            13: request;
            0: reply;
            14: reply;
#ifdef QUOTES
            3 .. 5: quote;
            11 .. 12: quote;
#endif
            default: accept;
        }
    }
    state request {
        meta.src_port = hdr.transport.third;
        transition accept;
    }
    state reply {
        meta.dst_port = hdr.transport.third;
        transition accept;
    }

    // The quoted packet was going the other way.
    state quote {
        bit<16> room = hdr.ip.total_length - ip_bytes - 8;
        verify(room >= 28, error.Unreadable);
        packet.extract(hdr.quote);
        if (hdr.quote.total_length < room) {
            room = hdr.quote.total_length;
        }
        verify(hdr.quote.version == 4 && hdr.quote.ihl >= 5 && hdr.quote.fragment_offset == 0, error.Unreadable);
        verify(hdr.quote.src == hdr.ip.dst && room >= HEADER_BYTES(hdr.quote) + 8, error.Unreadable);
        packet.extract(hdr.quote_options, IPV4_OPTION_BITS(hdr.quote));
        packet.extract(hdr.quote_transport);
        if (hdr.quote.protocol == PROTO_TCP && room >= HEADER_BYTES(hdr.quote) + 18) {
            packet.extract(hdr.quote_tcp);
        }
        meta.src = hdr.quote.dst;
        meta.dst = hdr.quote.src;
        meta.protocol = hdr.quote.protocol;
        meta.has_trailer = std.packet_length > (bit<32>)hdr.ip.total_length + ip_start;
        transition select(hdr.quote.protocol, hdr.quote_transport.first[15:8]) {
            (PROTO_TCP, _): quoted_ports;
            (PROTO_UDP, _): quoted_ports;
            (PROTO_SCTP, _): quoted_ports;
            (PROTO_ICMP, 8): quoted_request;
            (PROTO_ICMP, 13): quoted_request;
            (PROTO_ICMP, 0): quoted_reply;
            (PROTO_ICMP, 14): quoted_reply;
            (PROTO_ICMP, _): unreadable;
            default: quoted;
        }
    }
    state quoted_ports {
        meta.src_port = hdr.quote_transport.second;
        meta.dst_port = hdr.quote_transport.first;
        transition quoted;
    }
    state quoted_request {
        meta.dst_port = hdr.quote_transport.third;
        transition quoted;
    }
    state quoted_reply {
        meta.src_port = hdr.quote_transport.third;
        transition quoted;
    }
    state quoted {
        meta.is_error = true;
        transition accept;
    }

    REFUSE(not_ip, error.NotIp)
    REFUSE(not_ipv4, error.NotIpv4)
    REFUSE(two_tags, error.TwoTags)
    REFUSE(malformed, error.Malformed)
    REFUSE(fragment, error.Fragment)
    REFUSE(unreadable, error.Unreadable)
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(hdr.ip.isValid(), {hdr.ip, hdr.options}, 16w0, HashAlgorithm.csum16);
    }
}

counter(REASONS, CounterType.packets) drops;

action refuse(inout standard_metadata_t std, bit<32> reason) {
    drops.count(reason);
    mark_to_drop(std);
    exit;
}

// Drops what is not a whole IPv4 packet. If `strict`, it also drops those whose flow it cannot tell.
control CheckHeader(inout standard_metadata_t std)(bool strict) {
    table faults {
        key = {
            std.parser_error: ternary;
            std.checksum_error: ternary;
        }
        actions = { refuse(std); NoAction; }
        const entries = {
            (error.PacketTooShort, _): refuse(std, TRUNCATED);
            (error.NotIp, _): refuse(std, NOT_IP);
            (error.NotIpv4, _): refuse(std, NOT_IPV4);
            (error.TwoTags, _): refuse(std, TWO_TAGS);
            (error.Malformed, _): refuse(std, MALFORMED);
            (_, 1): refuse(std, BAD_CHECKSUM);
        }
    }
    apply {
        if (std.parser_error != error.NoError || std.checksum_error == 1) @unlikely {
            faults.apply();
            if (strict) {
                refuse(std, std.parser_error == error.Fragment ? (bit<32>)FRAGMENT : UNREADABLE);
            }
        }
    }
}

void seal(inout headers_t hdr) {
    hash(hdr.ip.checksum, HashAlgorithm.csum16, 0, {IPV4_FIELDS(hdr.ip), hdr.options.data}, 1 << 16);
}

control Update(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
