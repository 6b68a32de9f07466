// nfweave's hypervisor, for BMv2's simple_switch. `nfweave p4 pipeline` writes it from the pipeline's description.
// No P4 compiler has been run on it. docs/internals/p4-switch.md says how it was checked, and what differs.
#include <core.p4>
#include <v1model.p4>

// A packet's first bytes are held in one field, from its high end, and p4c has none wider than this.
typedef bit<2048> wide_t;
typedef bit<64> word_t;
#define TAKEN 200
#define MOST_HELD 255

// By bytes. BMv2 shifts by at most 255.
#define UP(x, n) ((x) << (n) << (n) << (n) << (n) << (n) << (n) << (n) << (n))
#define DOWN(x, n) ((x) >> (n) >> (n) >> (n) >> (n) >> (n) >> (n) >> (n) >> (n))
#define FIRST(n) (~DOWN(~2048w0, n))
#define LOW(bits) (~(~64w0 << (bits)))
#define LEAST(x, y) ((x) < (y) ? (x) : (y))

const bit<8> KEPT = 1;
const bit<32> RESUBMITTED = 6;

const bit<8> RUNNING = 0;
const bit<8> PAUSED = 1;  // BMv2 makes one clone and one digest in a pass, from the fields as the pass leaves them
const bit<8> LAPPED = 2;
const bit<8> SENT = 3;
const bit<8> LOST = 4;

@controller_header("packet_in") @id(1) header packet_in_t {}
@controller_header("packet_out") @id(2) header packet_out_t {}

// Up to 255 bytes are a piece for each bit of their number.
$pieces

struct headers_t {
$headers
}

@id(1) struct digest_t {
$digest
}

struct metadata_t {
$fields
    @field_list(KEPT) wide_t head;
    @field_list(KEPT) word_t head_bytes;
    @field_list(KEPT) word_t all_bytes;
    @field_list(KEPT) word_t window_start;
    @field_list(KEPT) wide_t hashed;
    @field_list(KEPT) word_t hashed_bits;
    @field_list(KEPT) word_t hashing;
    @field_list(KEPT) bit<8> status;
    @field_list(KEPT) bit<16> latest_table;
    bit<16> paused_table;
    bit<$window_bits> window;
    bit<8> taken;
    bit<32> session;
    bit<1> digesting;
    word_t cell;
}

parser Pieces(packet_in packet, out headers_t h, inout metadata_t m, inout standard_metadata_t standard) {
    state start {
        m.taken = (bit<8>)standard.packet_length;
        transition select(standard.packet_length) {
            0 .. TAKEN: try128;
            default: long_packet;
        }
    }
    state long_packet {
        m.taken = TAKEN;
        transition try128;
    }
$states
}

control Hypervisor(inout headers_t h, inout metadata_t m, inout standard_metadata_t standard) {
$arrays

    // A packet that needs bytes beyond those held is dropped and counted.
    action lose_if(in bool beyond) {
        m.status = beyond ? LOST : m.status;
    }

    action stop(in bit<8> status) {
        m.status = m.status == LOST ? LOST : status;
    }

    // The bits that `where` names. There are none if they pass the packet's end.
    action locate(out bit<8> first, out bit<8> skipped, out bit<8> width) {
        word_t begin = m.window_start + (word_t)m.where[31:0];
        word_t end = begin + (((word_t)m.where[34:32] + (word_t)m.where[47:40] + 7) >> 3);
        lose_if(end > m.head_bytes && end <= m.all_bytes);
        first = (bit<8>)begin;
        skipped = (bit<8>)m.where[34:32];
        width = end > m.head_bytes ? 8w0 : m.where[47:40];
    }

    // The bytes of a span, as many as there are, at the low end.
    action cut(in word_t span, out wide_t bytes, out bit<8> count) {
        word_t begin = LEAST(m.window_start + (word_t)span[15:0], m.all_bytes);
        word_t end = LEAST(begin + (word_t)span[31:16], m.all_bytes);
        lose_if(end > m.head_bytes && end > begin);
        count = (bit<8>)(end - begin);
        bytes = DOWN(UP(m.head, (bit<8>)begin) >> 8, 255 - count);
    }

    action call_open() {
        m.window_start = LEAST(m.value, m.all_bytes);
    }

    action look() {
        lose_if(m.all_bytes > m.head_bytes && m.window_start + $window_bytes > m.head_bytes);
        m.window = UP(m.head, (bit<8>)m.window_start)[2047:2048 - $window_bits];
    }

    action call_get() {
        bit<8> first;
        bit<8> skipped;
        bit<8> width;
        locate(first, skipped, width);
        m.value = (UP(m.head, first) << skipped)[2047:1984] >> (64 - width);
    }

    action call_put() {
        bit<8> first;
        bit<8> skipped;
        bit<8> width;
        locate(first, skipped, width);
        wide_t mask = DOWN(((~64w0 << (64 - width)) ++ 1984w0) >> skipped, first);
        m.head = (m.head & ~mask) | DOWN(((m.value << (64 - width)) ++ 1984w0) >> skipped, first);
    }

    action call_checksum() {
        bit<8> field = (bit<8>)(m.window_start + (word_t)m.where[47:32]);
        bool inside = m.window_start + (word_t)m.where[47:32] + 2 <= m.all_bytes;
        wide_t before = m.head;
        wide_t bytes;
        bit<8> count;
        bit<16> sum;
        m.head = m.head & ~DOWN(16w0xFFFF ++ 2032w0, field);
        cut(m.where, bytes, count);
        hash(sum, HashAlgorithm.csum16, 16w0, { bytes << ((count & 1) << 3) }, 32w0x10000);
        m.head = inside ? m.head | DOWN(sum ++ 2032w0, field) : before;
    }

    action call_resize() {
        word_t begin = m.window_start + m.where;
        word_t added = m.value[63:63] == 1 ? 64w0 : m.value;
        word_t removed = added - m.value;
        lose_if(begin + removed > m.head_bytes || m.head_bytes + m.value > MOST_HELD);
        wide_t after = DOWN(UP(m.head, (bit<8>)(begin + removed)), (bit<8>)(begin + added));
        m.head = (m.head & FIRST((bit<8>)begin)) | after;
        m.head_bytes = m.head_bytes + m.value;
        m.all_bytes = m.all_bytes + m.value;
    }

    action call_copy() {
        m.session = (bit<32>)m.value + 1;
        stop(PAUSED);
    }

    action call_digest() {
        m.digesting = 1;
        stop(PAUSED);
    }

    action call_meter() {
        // BMv2's meter takes the frame's length, and so cannot count packets.
        lose_if(m.meter_amount == 1);
        $meters.execute_meter<word_t>((bit<32>)m.meter_index, m.meter_colour);
    }

    action call_hash_start() {
        m.hashing = m.hash_algorithm;
        m.hashed = 0;
        m.hashed_bits = 0;
    }

    action call_hash_add() {
        m.hashed = (m.hashed << (bit<8>)m.hash_bits) | (wide_t)(m.hash_value & LOW((bit<8>)m.hash_bits));
        m.hashed_bits = m.hashed_bits + m.hash_bits;
    }

    action call_hash_bytes() {
        wide_t bytes;
        bit<8> count;
        cut(m.hash_value, bytes, count);
        m.hashed = UP(m.hashed, count) | bytes;
        m.hashed_bits = m.hashed_bits + ((word_t)count << 3);
    }

    // v1model hashes fields of a fixed width, so zeros come before the input. They change no sum, nor a CRC that
    // starts from 0. One that starts from ones is that of the input with its first 32 bits inverted, started from 0.
    action call_hash_finish() {
        lose_if(m.hashed_bits > 8 * (MOST_HELD - 1));
        bit<8> count = (bit<8>)((m.hashed_bits + 7) >> 3);
        wide_t input = m.hashed << (bit<8>)((0 - m.hashed_bits) & 7);
        wide_t even = input << ((count & 1) << 3);
        wide_t inverted = input ^ DOWN((32w0xFFFFFFFF ++ 2016w0) >> 8, 255 - count);
        word_t rest = 0xFFFFFFFF ^ (count < 4 ? 64w0xFFFFFFFF >> (count << 3) : 64w0);
        word_t crc32;
        word_t crc32c;
        word_t of_zeros;
        word_t crc16;
        word_t csum16;
        word_t xor16;
        hash(crc32, HashAlgorithm.crc32, 64w0, { inverted }, 64w0x100000000);
        hash(of_zeros, HashAlgorithm.crc32, 64w0, { input ^ input }, 64w0x100000000);
        crc32 = crc32 ^ of_zeros ^ rest;
        hash(crc32c, HashAlgorithm.crc32_custom, 64w0, { inverted }, 64w0x100000000);
        hash(of_zeros, HashAlgorithm.crc32_custom, 64w0, { input ^ input }, 64w0x100000000);
        crc32c = crc32c ^ of_zeros ^ rest;
        hash(crc16, HashAlgorithm.crc16, 64w0, { input }, 64w0x10000);
        hash(csum16, HashAlgorithm.csum16, 64w0, { even }, 64w0x10000);
        hash(xor16, HashAlgorithm.xor16, 64w0, { even }, 64w0x10000);
        word_t identity = (word_t)DOWN(input, count |-| 8);
        word_t whole = $choice;
        hash(m.hash_result, HashAlgorithm.identity, 64w0, { whole }, m.hash_modulus == 0 ? 64w1 : m.hash_modulus);
        m.hash_result = m.hash_modulus == 0 ? whole : m.hash_result;
    }

$actions

#define SLOT_ACTIONS $slot_actions

$tables

    apply {
        if (standard.instance_type != RESUBMITTED) {
            m.arrival_port = (word_t)standard.ingress_port;
            m.arrival_length = (word_t)standard.packet_length;
            m.arrival_time = (word_t)standard.ingress_global_timestamp;
            m.all_bytes = m.arrival_length;
            m.head_bytes = (word_t)m.taken;
$joining
            m.head = UP(m.head, 255 - m.taken) << 8;
$entrance
        } else if (m.status == PAUSED) {
            m.paused_table = m.latest_table;
        } else {
            m.status = RUNNING;
        }
$lap
        if (m.status == LOST) {
            lost();
        } else if (m.session != 0) {
            clone_preserving_field_list(CloneType.I2E, m.session, KEPT);
        } else if (m.digesting == 1) {
            digest<digest_t>(1, { $digested });
        }
        if (m.status == SENT || m.status == LOST) {
            standard.egress_spec = (bit<9>)m.route;
        } else {
            resubmit_preserving_field_list(KEPT);
        }
    }
}

control Rebuild(inout headers_t h, inout metadata_t m, inout standard_metadata_t standard) {
    apply {
$splitting
    }
}

control NoChecksum(inout headers_t h, inout metadata_t m) {
    apply {}
}

control Emit(packet_out packet, in headers_t h) {
    apply {
        packet.emit(h);
    }
}

V1Switch(Pieces(), NoChecksum(), Hypervisor(), Rebuild(), NoChecksum(), Emit()) main;
