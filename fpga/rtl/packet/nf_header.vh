// The descriptor that nf_parser gives for each packet. Each macro is a range of bits: header[`NF_HDR_PROTO].
// Numbers are as people write them: 10.0.0.1 is 32'h0a000001. Offsets are in bytes from the start of the frame.
`ifndef NF_HEADER_VH
`define NF_HEADER_VH
`include "nf_defs.vh"

// Cycles from the beat that completes a packet's headers to its descriptor.
`define NF_PARSER_LATENCY 8

// The flow's key, as the chain's `from` end sends it, so both directions have the same. An ICMP error has the key
// of the packet that it quotes. A fragment's has no ports. It means nothing with a fault, or if it is unreadable.
`define NF_HDR_KEY 103:0
`define NF_HDR_KEY_SRC 103:72
`define NF_HDR_KEY_DST 71:40
`define NF_HDR_KEY_SRC_PORT 39:24
`define NF_HDR_KEY_DST_PORT 23:8
`define NF_HDR_KEY_PROTO 7:0

// The packet's own five-tuple, in the same layout. A query's identifier is the asking end's port.
`define NF_HDR_TUPLE 207:104
`define NF_HDR_SRC 207:176
`define NF_HDR_DST 175:144
`define NF_HDR_SRC_PORT 143:128
`define NF_HDR_DST_PORT 127:112
`define NF_HDR_PROTO 111:104

// Facts for a core to judge. All are low with a fault, and a fragment has no other.
`define NF_HDR_FACTS 217:208
`define NF_HDR_FRAGMENT 208
`define NF_HDR_TCP 209
`define NF_HDR_UDP 210
`define NF_HDR_ICMP_REQUEST 211
`define NF_HDR_ICMP_REPLY 212
`define NF_HDR_ICMP_ERROR 213
`define NF_HDR_UNREADABLE 214
`define NF_HDR_BAD_TCP_FLAGS 215
// An error's checksum is wrong, or that of the IP header that it quotes. Only with SUM_ERRORS.
`define NF_HDR_UNSOUND_ERROR 216
// An error quotes TCP as far as its checksum.
`define NF_HDR_QUOTES_TCP_CHECKSUM 217
`define NF_HDR_TAGGED 218

// What kind of TCP segment it is. Any other packet counts as an ACK.
`define NF_HDR_SEGMENT 221:219
`define NF_SEGMENT_SYN 3'd0
`define NF_SEGMENT_SYN_ACK 3'd1
`define NF_SEGMENT_ACK 3'd2
`define NF_SEGMENT_FIN 3'd3
`define NF_SEGMENT_RST 3'd4
`define NF_SEGMENT_BAD 3'd5
// These three mean something only for TCP.
`define NF_HDR_TCP_FLAGS 229:222
`define NF_HDR_TCP_SEQ 261:230
`define NF_HDR_TCP_ACK 293:262

// Where the transport header and the payload begin, and where the IP packet ends and any padding begins.
`define NF_HDR_L4 301:294
`define NF_HDR_PAYLOAD 309:302
`define NF_HDR_END 323:310
`define NF_HDR_QUOTE_L4 331:324

// The checksums as they stand: the IP header's, and TCP's, UDP's or ICMP's. Then the same of an error's quote.
`define NF_HDR_IP_CHECKSUM 347:332
`define NF_HDR_L4_CHECKSUM 363:348
`define NF_HDR_QUOTE_IP_CHECKSUM 379:364
`define NF_HDR_QUOTE_L4_CHECKSUM 395:380
// The ICMP type and code are both zero, of the packet or else of an error's quote.
`define NF_HDR_PLAIN_ECHO_REPLY 396

// There is a TCP header, as in a first fragment too, and these are its two ports. They mean nothing with a fault.
`define NF_HDR_HAS_TCP_HEADER 397
`define NF_HDR_TCP_PORTS 429:398

`define NF_HDR_BITS 430
`endif
