// What `#include <v1model.p4>` declares. Names outside the subset are here too, so that they are refused by name.
#ifndef _V1_MODEL_P4_
#define _V1_MODEL_P4_
#include <core.p4>

#ifdef V1MODEL_VERSION
typedef bit<9> PortId_t;
#else
#define V1MODEL_VERSION 20180101
#endif

match_kind { range, optional, selector }
enum CounterType { packets, bytes, packets_and_bytes }
enum MeterType { packets, bytes }
enum CloneType { I2E, E2E }
enum HashAlgorithm { crc32, crc32_custom, crc16, crc16_custom, random, identity, csum16, xor16 }

struct standard_metadata_t {
    bit<9> ingress_port;
    bit<9> egress_spec;
    bit<9> egress_port;
    bit<32> instance_type;
    bit<32> packet_length;
    bit<32> enq_timestamp;
    bit<19> enq_qdepth;
    bit<32> deq_timedelta;
    bit<19> deq_qdepth;
    bit<48> ingress_global_timestamp;
    bit<48> egress_global_timestamp;
    bit<16> mcast_grp;
    bit<16> egress_rid;
    bit<1> checksum_error;
    error parser_error;
    bit<3> priority;
}

__builtin V1Switch, register, counter, direct_counter, meter, direct_meter, mark_to_drop, hash, digest, log_msg,
    verify_checksum, update_checksum, verify_checksum_with_payload, update_checksum_with_payload;

__builtin action_profile, action_selector, Checksum16, random, truncate, assert, assume, clone, clone3, resubmit,
    recirculate, clone_preserving_field_list, resubmit_preserving_field_list, recirculate_preserving_field_list;

#endif
