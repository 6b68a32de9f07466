// All that the shell has for one region's packets: its two queues, its boundary, its counters and its way out.
//
// Packets from the port and from other regions have a queue each. So two regions that serve opposite paths never make
// each other's output wait.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_berth #(
    parameter WIDTH = 512,
    parameter REGIONS = 4,
    parameter REGION = 0,
    parameter CHAINS = 64,
    parameter BEATS = 512,
    parameter BEAT_LIMIT = 360,
    parameter PACKET_LIMIT = 224
) (
    input  wire                                             clk,
    input  wire                                             rst,
    input  wire                                             wiping,
    input  wire [15:0]                                      wipe_address,
    input  wire                                             stall,
    input  wire                                             bounded,
    input  wire                                             open,
    input  wire                                             running,
    output reg                                              isolated,
    output reg                                              awake,
    output reg                                              empty,
    output wire                                             misframed,

    // What each region offers, and above them the port: the packet's description above its beat.
    input  wire [(REGIONS+1)*(`NF_SHELL_PACKET_BITS+WIDTH)-1:0] s_data,
    input  wire [REGIONS:0]                                 s_last,
    input  wire [REGIONS:0]                                 s_valid,
    output wire [REGIONS:0]                                 s_ready,
    output wire [`NF_SHELL_PACKET_BITS+WIDTH-1:0]           m_data,
    output wire                                             m_last,
    output wire [REGIONS-1:0]                               m_valid,
    input  wire [REGIONS-1:0]                               m_ready,
    output wire [WIDTH+`NF_USER_SHELL_BITS-1:0]             leaving_data,
    output wire                                             leaving_last,
    output wire                                             leaving_valid,
    input  wire                                             leaving_ready,
    output wire [`NF_SHELL_DROPPED_BITS-1:0]                dropped,
    output wire                                             dropped_valid,
    input  wire                                             dropped_ready,

    input  wire                                             seen_read,
    input  wire                                             seen_clear,
    input  wire [`NF_USER_SLOT_BITS-1:0]                    seen_slot,
    output wire [`NF_SHELL_SEEN_BITS-1:0]                   seen,
    output wire                                             seen_done,
    output wire                                             starved,

    output wire [WIDTH-1:0]                                 to_tdata,
    output wire [WIDTH/8-1:0]                               to_tkeep,
    output wire                                             to_tvalid,
    input  wire                                             to_tready,
    output wire                                             to_tlast,
    output wire [`NF_USER_BITS-1:0]                         to_tuser,
    input  wire [WIDTH-1:0]                                 from_tdata,
    input  wire                                             from_tvalid,
    output wire                                             from_tready,
    input  wire                                             from_tlast,
    input  wire [`NF_USER_BITS-1:0]                         from_tuser
);
    localparam PACKET = `NF_SHELL_PACKET_BITS, BEAT = PACKET + WIDTH, DROPPED = `NF_SHELL_DROPPED_BITS;
    localparam SLOT = $clog2(CHAINS), LENGTH = `NF_USER_LENGTH_BITS, PACKETS = 256;

    reg [8:0] packets;  // in the queues and the core
    reg crowded, returned, settling;

    // Queue 0 is for the other regions, and queue 1 for the port.
    wire [2*BEAT-1:0] arriving, queued;
    wire [1:0] arriving_last, arriving_valid, arriving_ready, admitted, queued_last, queued_valid, queued_ready;
    wire [3*DROPPED-1:0] records;
    wire [2:0] records_valid, records_ready;

    nf_merge #(.BITS(BEAT), .INPUTS(REGIONS)) peers (
        .clk(clk), .rst(rst), .s_data(s_data[REGIONS*BEAT-1:0]), .s_last(s_last[REGIONS-1:0]),
        .s_valid(s_valid[REGIONS-1:0]), .s_ready(s_ready[REGIONS-1:0]),
        .m_data(arriving[0 +: BEAT]), .m_last(arriving_last[0]), .m_valid(arriving_valid[0]), .m_ready(arriving_ready[0])
    );

    assign arriving[BEAT +: BEAT] = s_data[REGIONS*BEAT +: BEAT];
    assign {arriving_last[1], arriving_valid[1], s_ready[REGIONS]} = {s_last[REGIONS], s_valid[REGIONS], arriving_ready[1]};

    genvar q;
    generate
        for (q = 0; q < 2; q = q + 1) begin : queues
            nf_queue #(.WIDTH(WIDTH), .BEATS(BEATS), .BEAT_LIMIT(BEAT_LIMIT), .PACKETS(PACKETS)) queue (
                .clk(clk), .rst(rst), .stall(stall), .open(open && !isolated), .crowded(crowded), .bounded(bounded),
                .s_data(arriving[q*BEAT +: WIDTH]), .s_packet(arriving[q*BEAT+WIDTH +: PACKET]), .s_last(arriving_last[q]),
                .s_valid(arriving_valid[q]), .s_ready(arriving_ready[q]), .admitted(admitted[q]),
                .m_data(queued[q*BEAT +: WIDTH]), .m_packet(queued[q*BEAT+WIDTH +: PACKET]), .m_last(queued_last[q]),
                .m_valid(queued_valid[q]), .m_ready(queued_ready[q]),
                .dropped(records[q*DROPPED +: DROPPED]), .dropped_valid(records_valid[q]), .dropped_ready(records_ready[q])
            );
        end
    endgenerate

    wire [BEAT-1:0] next;
    wire [WIDTH-1:0] done_data;
    wire [PACKET-1:0] done_packet;
    wire [`NF_USER_DROP_BITS-1:0] done_drop;
    wire [`NF_USER_SLOT_BITS-1:0] done_slot;
    wire next_last, next_valid, next_ready, given, done_first, done_last, done_valid, done_ready;

    nf_merge #(.BITS(BEAT), .INPUTS(2)) turns (
        .clk(clk), .rst(rst), .s_data(queued), .s_last(queued_last), .s_valid(queued_valid), .s_ready(queued_ready),
        .m_data(next), .m_last(next_last), .m_valid(next_valid), .m_ready(next_ready)
    );

    nf_socket #(.WIDTH(WIDTH)) socket (
        .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address), .isolated(isolated), .empty(empty),
        .s_data(next[0 +: WIDTH]), .s_packet(next[WIDTH +: PACKET]), .s_last(next_last), .s_valid(next_valid),
        .s_ready(next_ready),
        .to_tdata(to_tdata), .to_tkeep(to_tkeep), .to_tvalid(to_tvalid), .to_tready(to_tready), .to_tlast(to_tlast),
        .to_tuser(to_tuser), .given(given),
        .from_tdata(from_tdata), .from_tvalid(from_tvalid), .from_tready(from_tready), .from_tlast(from_tlast),
        .from_tuser(from_tuser),
        .m_data(done_data), .m_first(done_first), .m_last(done_last), .m_packet(done_packet), .m_drop(done_drop),
        .m_slot(done_slot), .m_valid(done_valid), .m_ready(done_ready), .misframed(misframed)
    );

    nf_dispatch #(.WIDTH(WIDTH), .REGIONS(REGIONS), .FROM(REGION)) dispatch (
        .clk(clk), .rst(rst), .s_data(done_data), .s_first(done_first), .s_last(done_last), .s_packet(done_packet),
        .s_drop(done_drop), .s_slot(done_slot), .s_valid(done_valid), .s_ready(done_ready),
        .m_data(m_data[0 +: WIDTH]), .m_packet(m_data[WIDTH +: PACKET]), .m_last(m_last),
        .onward_valid(m_valid), .onward_ready(m_ready),
        .leaving_data(leaving_data), .leaving_last(leaving_last), .leaving_valid(leaving_valid), .leaving_ready(leaving_ready),
        .dropped(records[2*DROPPED +: DROPPED]), .dropped_valid(records_valid[2]), .dropped_ready(records_ready[2])
    );

    nf_gather #(.BITS(DROPPED), .INPUTS(3)) drops (
        .clk(clk), .rst(rst), .s_data(records), .s_valid(records_valid), .s_ready(records_ready),
        .m_data(dropped), .m_valid(dropped_valid), .m_ready(dropped_ready)
    );

    reg [SLOT-1:0] counted_slot;
    reg [LENGTH-1:0] counted_length;
    reg counted;

    wire unused = &seen_slot;

    nf_counters #(.ADDRESS_BITS(SLOT), .LANES(2), .AMOUNT_BITS(LENGTH)) counters (
        .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address),
        .add(counted), .add_address(counted_slot), .amounts({counted_length, {LENGTH-1{1'b0}}, 1'b1}),
        .host_read(seen_read), .host_clear(seen_clear), .host_address(seen_slot[SLOT-1:0]), .value(seen),
        .host_done(seen_done), .starved(starved)
    );

    always @(posedge clk) begin
        {counted, counted_slot, counted_length} <= {given, to_tuser[`NF_USER_SLOT_LOW +: SLOT], to_tuser[`NF_USER_LENGTH]};
        returned <= done_valid && done_ready && done_last;
        packets <= packets + {8'd0, admitted[0]} + {8'd0, admitted[1]} - {8'd0, returned};
        crowded <= packets > PACKET_LIMIT[8:0];
        empty <= packets == 0;
        // A new core starts with a whole packet, and owes none.
        isolated <= !running || wiping || (isolated && !empty);
        settling <= isolated;  // the core's reset ends a cycle later
        awake <= !isolated && !settling && (awake || to_tready);
        if (rst) {packets, counted, returned, isolated} <= 1;
    end
endmodule

`default_nettype wire
