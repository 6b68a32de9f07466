// A queue in front of a region. It never waits for the region: a packet that finds it full or closed is dropped.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_queue #(
    parameter WIDTH = 512,
    parameter BEATS = 512,
    parameter BEAT_LIMIT = 360,  // with no more than these, there is room for the longest packet
    parameter PACKETS = 256
) (
    input  wire                              clk,
    input  wire                              rst,
    input  wire                              stall,
    input  wire                              open,
    input  wire                              crowded,  // the region has its share of tags
    input  wire                              bounded,  // there is sure to be room
    input  wire [WIDTH-1:0]                  s_data,
    input  wire                              s_last,
    input  wire [`NF_SHELL_PACKET_BITS-1:0]  s_packet,
    input  wire                              s_valid,
    output reg                               s_ready,
    output reg                               admitted,
    output wire [WIDTH-1:0]                  m_data,
    output wire                              m_last,
    output wire [`NF_SHELL_PACKET_BITS-1:0]  m_packet,
    output wire                              m_valid,
    input  wire                              m_ready,
    output wire [`NF_SHELL_DROPPED_BITS-1:0] dropped,
    output wire                              dropped_valid,
    input  wire                              dropped_ready
);
    reg midway, keeping, accepting, closed;

    wire [$clog2(BEATS):0] beats;
    wire [$clog2(PACKETS):0] unused_packets;
    wire [3:0] refused;
    wire [3:0] unused_flags;
    wire arrives = s_valid && s_ready;
    wire starts = arrives && !midway;
    wire keeps = midway ? keeping : accepting;
    wire [`NF_SHELL_HOP_BITS-1:0] hop = s_packet[`NF_SHELL_PACKET_ROUTE_LOW +: `NF_SHELL_HOP_BITS];
    wire [`NF_USER_DROP_BITS-1:0] reason = closed ? `NF_DROP_REGION_DOWN : `NF_DROP_QUEUE_FULL;
    wire unused = &hop[`NF_SHELL_HOP_VALID];

    always @(posedge clk) begin
        s_ready <= !stall && refused < 4;
        closed <= !open;
        accepting <= open && (bounded || (!crowded && beats <= BEAT_LIMIT[$clog2(BEATS):0]));
        admitted <= starts && accepting;
        if (arrives) {midway, keeping} <= {!s_last, keeps};
        if (rst) {s_ready, midway, admitted} <= 0;
    end

    nf_fifo #(.BITS(1 + WIDTH), .DEPTH(BEATS), .BLOCK(1)) frames (
        .clk(clk), .rst(rst), .s_data({s_last, s_data}), .s_valid(arrives && keeps), .s_ready(unused_flags[0]),
        .m_data({m_last, m_data}), .m_valid(m_valid), .m_ready(m_ready), .count(beats)
    );

    // Written with the first beat and just as fast, so it is there whenever a beat is.
    nf_fifo #(.BITS(`NF_SHELL_PACKET_BITS), .DEPTH(PACKETS), .BLOCK(1)) packets (
        .clk(clk), .rst(rst), .s_data(s_packet), .s_valid(starts && accepting), .s_ready(unused_flags[1]),
        .m_data(m_packet), .m_valid(unused_flags[2]), .m_ready(m_valid && m_ready && m_last), .count(unused_packets)
    );

    nf_fifo #(.BITS(`NF_SHELL_DROPPED_BITS), .DEPTH(8)) records (
        .clk(clk), .rst(rst),
        .s_data(`NF_SHELL_DROPPED_PACK(s_packet[`NF_SHELL_PACKET_TAG], reason, hop[`NF_SHELL_HOP_SLOT], hop[`NF_SHELL_HOP_REGION])),
        .s_valid(starts && !accepting), .s_ready(unused_flags[3]),
        .m_data(dropped), .m_valid(dropped_valid), .m_ready(dropped_ready), .count(refused)
    );
endmodule

`default_nettype wire
