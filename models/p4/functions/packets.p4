// What the catalogue's functions share: their headers, their parser, and the test for a whole IPv4 packet.
//
// With QUOTES defined, it also reads the packet that an ICMP error quotes. Whoever builds a function defines the
// number of each reason for a drop, in capitals.
#include <nfweave.p4>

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
    bit<32> length;  // for the checksum control, which has no standard_metadata
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.ether_type) {
            TYPE_IPV4: ip;
            TYPE_VLAN: vlan;
            TYPE_QINQ: vlan;
            default: accept;
        }
    }
    state vlan {
        packet.extract(hdr.vlan);
        transition select(hdr.vlan.ether_type) {
            TYPE_IPV4: ip;
            default: accept;
        }
    }
    state ip {
        packet.extract(hdr.ip);
        packet.extract(hdr.options, IPV4_OPTION_BITS(hdr.ip));
        packet.extract(hdr.transport);
        transition select(hdr.ip.protocol, hdr.transport.first[15:8]) {
            (PROTO_TCP, _): tcp;
#ifdef QUOTES
            (PROTO_ICMP, 3 .. 5): quote;
            (PROTO_ICMP, 11 .. 12): quote;
#endif
            default: accept;
        }
    }
    state tcp {
        packet.extract(hdr.tcp);
        transition accept;
    }
    state quote {
        packet.extract(hdr.quote);
        packet.extract(hdr.quote_options, IPV4_OPTION_BITS(hdr.quote));
        packet.extract(hdr.quote_transport);
#ifdef REWRITES
        meta.length = std.packet_length;
        packet.extract(hdr.quote_tcp);  // of any protocol, and only if the quote is that long
#endif
        transition accept;
    }
}

bit<16> header_bytes(in ipv4_t ip) {
    return (bit<16>)ip.ihl << 2;
}

bool is_fragment(in ipv4_t ip) {
    return ip.flags[0:0] == 1 || ip.fragment_offset != 0;
}

// How long the frame is, up to the end of its IP packet.
bit<32> frame_bytes(in headers_t hdr) {
    return (bit<32>)hdr.ip.total_length + 14 + ((bit<32>)(bit<1>)hdr.vlan.isValid() << 2);
}

bit<8> why_not_ip(in headers_t hdr) {
    bit<16> kind = hdr.vlan.isValid() ? hdr.vlan.ether_type : hdr.ethernet.ether_type;
    if (kind == TYPE_VLAN || kind == TYPE_QINQ) {
        return hdr.vlan.isValid() ? (bit<8>)TWO_TAGS : TRUNCATED;
    } else if (kind == TYPE_IPV4 || !hdr.ethernet.isValid()) {
        return TRUNCATED;
    } else {
        return kind == TYPE_IPV6 ? (bit<8>)NOT_IPV4 : NOT_IP;
    }
}

bool is_malformed(in headers_t hdr) {
    bit<16> room = hdr.ip.total_length - header_bytes(hdr.ip);
    if (hdr.ip.protocol == PROTO_TCP) {
        return hdr.tcp.data_offset < 5 || (bit<16>)hdr.tcp.data_offset << 2 > room;
    } else if (hdr.ip.protocol == PROTO_UDP) {
        return hdr.transport.third < 8 || room < (hdr.ip.flags[0:0] == 1 ? 16w8 : hdr.transport.third);
    } else {
        return hdr.ip.protocol == PROTO_ICMP && room < 8 || hdr.ip.protocol == PROTO_SCTP && room < 12;
    }
}

// Why it is not a whole IPv4 packet, or 0.
bit<8> check_header(in headers_t hdr, in standard_metadata_t std) {
    if (!hdr.ip.isValid()) {
        return why_not_ip(hdr);
    } else if (hdr.ip.version != 4 || hdr.ip.ihl < 5 || hdr.ip.total_length < header_bytes(hdr.ip)) {
        return MALFORMED;
    } else if (std.packet_length < frame_bytes(hdr)) {
        return TRUNCATED;
    } else if (hdr.ip.fragment_offset == 0 && is_malformed(hdr)) {
        return MALFORMED;
    } else if (std.checksum_error == 1) {
        return BAD_CHECKSUM;
    } else {
        return 0;
    }
}

counter(REASONS, CounterType.packets) drops;

control Finish(inout standard_metadata_t std, in bit<8> fault) {
    apply {
        if (fault != 0) {
            drops.count((bit<32>)fault);
            mark_to_drop(std);
        }
    }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        verify_checksum(true, {IPV4_FIELDS(hdr.ip), hdr.options.data}, hdr.ip.checksum, HashAlgorithm.csum16);
    }
}

control Egress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) { apply {} }
control Update(inout headers_t hdr, inout metadata_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
