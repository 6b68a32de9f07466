// What the parts of the NAT tell each other about a packet. The host sees none of it.
`ifndef NF_NAT_NOTE_VH
`define NF_NAT_NOTE_VH
`include "nf_header.vh"
`include "nf_nat.vh"

// An edit: all that rewriting a packet needs but its new endpoint. Each sum is a checksum's, less the old endpoint.
`define NF_EDIT_IP_SUM 17:0
`define NF_EDIT_QUOTE_IP_SUM 35:18
`define NF_EDIT_FLOW_SUM 53:36
`define NF_EDIT_ERROR_SUM 71:54
// Offsets over four: of the transport header, and of the one that has the flow's ports, which an error quotes.
`define NF_EDIT_L4 77:72
`define NF_EDIT_FLOW_L4 83:78
// The flow's protocol is UDP if it is neither of these.
`define NF_EDIT_TCP 84
`define NF_EDIT_ICMP 85
`define NF_EDIT_TAGGED 86
`define NF_EDIT_ERROR 87
`define NF_EDIT_HAS_FLOW_SUM 88
// The flow's checksum must not be written as zero.
`define NF_EDIT_NEVER_ZERO 89
`define NF_EDIT_BITS 90

// A note, which crosses the gate beside its packet. A packet that parks, or a token, stops at the parking.
`define NF_NOTE_EDIT 89:0
`define NF_NOTE_ENDPOINT 137:90
`define NF_NOTE_TICKET 144:138
`define NF_NOTE_STOPS 145
`define NF_NOTE_OPENS 146
`define NF_NOTE_TOKEN 147
`define NF_NOTE_BITS 148

`endif
