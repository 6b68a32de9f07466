// Sends a packet where its route says: to a region's queue, or towards the port. Of a dropped packet it sends only a
// record, to be counted. One stage, with a registered s_ready.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_dispatch #(
    parameter WIDTH = 512,
    parameter REGIONS = 4,
    parameter FROM = 0  // the region that its drops are counted under
) (
    input  wire                                clk,
    input  wire                                rst,
    input  wire [WIDTH-1:0]                    s_data,
    input  wire                                s_first,
    input  wire                                s_last,
    input  wire [`NF_SHELL_PACKET_BITS-1:0]    s_packet,  // these three count on every beat
    input  wire [`NF_USER_DROP_BITS-1:0]       s_drop,
    input  wire [`NF_USER_SLOT_BITS-1:0]       s_slot,
    input  wire                                s_valid,
    output wire                                s_ready,
    output wire [WIDTH-1:0]                    m_data,
    output wire                                m_last,
    output wire [`NF_SHELL_PACKET_BITS-1:0]    m_packet,
    output wire [REGIONS-1:0]                  onward_valid,
    input  wire [REGIONS-1:0]                  onward_ready,
    output wire [WIDTH+`NF_USER_SHELL_BITS-1:0] leaving_data,  // the tag above the beat
    output wire                                leaving_last,
    output wire                                leaving_valid,
    input  wire                                leaving_ready,
    output wire [`NF_SHELL_DROPPED_BITS-1:0]   dropped,
    output wire                                dropped_valid,
    input  wire                                dropped_ready
);
    localparam LEAVING_BEATS = 256;

    wire [`NF_SHELL_HOP_BITS-1:0] hop = s_packet[`NF_SHELL_PACKET_ROUTE_LOW +: `NF_SHELL_HOP_BITS];
    wire [REGIONS-1:0] onward = hop[`NF_SHELL_HOP_VALID] ? 1 << hop[`NF_SHELL_HOP_REGION] : 0;
    wire nowhere = hop[`NF_SHELL_HOP_VALID] && onward == 0;  // no such region
    wire drops = s_drop != `NF_DROP_NONE || nowhere;
    wire [REGIONS+1:0] s_target = drops ? 1 << REGIONS + 1 : {1'b0, !hop[`NF_SHELL_HOP_VALID], onward};
    wire [`NF_USER_DROP_BITS-1:0] s_reason = s_drop != `NF_DROP_NONE ? s_drop : `NF_DROP_REGION_DOWN;

    wire [REGIONS+1:0] target;
    wire [`NF_USER_DROP_BITS-1:0] reason;
    wire [`NF_USER_SLOT_BITS-1:0] slot;
    wire [`NF_USER_SHELL_BITS-1:0] tag = m_packet[`NF_SHELL_PACKET_TAG];
    wire [$clog2(LEAVING_BEATS):0] unused_beats;
    wire [2:0] unused_records;
    wire valid, leaves, leaving_room, is_dropped, dropped_room;
    wire unused = &hop[`NF_SHELL_HOP_SLOT];

    nf_skid #(.BITS(REGIONS + 2 + `NF_USER_DROP_BITS + `NF_USER_SLOT_BITS + `NF_SHELL_PACKET_BITS + 1 + WIDTH)) skid (
        .clk(clk), .rst(rst),
        .s_data({s_target, s_reason, s_slot, s_packet, s_last, s_data}), .s_valid(s_valid && (s_first || !drops)),
        .s_ready(s_ready), .m_data({target, reason, slot, m_packet, m_last, m_data}), .m_valid(valid),
        .m_ready(|(target & {dropped_room, leaving_room, onward_ready}))
    );

    assign {is_dropped, leaves, onward_valid} = valid ? target : 0;

    // While another source has the port, packets for other regions need not wait behind this one.
    nf_fifo #(.BITS(1 + `NF_USER_SHELL_BITS + WIDTH), .DEPTH(LEAVING_BEATS)) leaving (
        .clk(clk), .rst(rst), .s_data({m_last, tag, m_data}), .s_valid(leaves), .s_ready(leaving_room),
        .m_data({leaving_last, leaving_data}), .m_valid(leaving_valid), .m_ready(leaving_ready), .count(unused_beats)
    );

    nf_fifo #(.BITS(`NF_SHELL_DROPPED_BITS), .DEPTH(4)) records (
        .clk(clk), .rst(rst), .s_data(`NF_SHELL_DROPPED_PACK(tag, reason, slot, FROM[2:0])), .s_valid(is_dropped),
        .s_ready(dropped_room), .m_data(dropped), .m_valid(dropped_valid), .m_ready(dropped_ready), .count(unused_records)
    );
endmodule

`default_nettype wire
