// The packet side of a region's boundary. It keeps a packet's route while the core has the packet, so that a core
// carries only a tag. While the region is isolated, nothing that it drives is looked at.
//
// A probe waits its turn, and then goes round the core. So it is lost or late whenever the chain's packets are.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_socket #(
    parameter WIDTH = 512
) (
    input  wire                             clk,
    input  wire                             rst,
    input  wire                             wiping,
    input  wire [15:0]                      wipe_address,
    input  wire                             isolated,
    input  wire                             empty,

    input  wire [WIDTH-1:0]                 s_data,
    input  wire                             s_last,
    input  wire [`NF_SHELL_PACKET_BITS-1:0] s_packet,
    input  wire                             s_valid,
    output wire                             s_ready,

    output wire [WIDTH-1:0]                 to_tdata,
    output wire [WIDTH/8-1:0]               to_tkeep,
    output wire                             to_tvalid,
    input  wire                             to_tready,
    output wire                             to_tlast,
    output wire [`NF_USER_BITS-1:0]         to_tuser,
    output wire                             given,  // the core takes a first beat
    input  wire [WIDTH-1:0]                 from_tdata,
    input  wire                             from_tvalid,
    output wire                             from_tready,
    input  wire                             from_tlast,
    input  wire [`NF_USER_BITS-1:0]         from_tuser,

    output reg  [WIDTH-1:0]                 m_data,
    output reg                              m_first,
    output reg                              m_last,
    output wire [`NF_SHELL_PACKET_BITS-1:0] m_packet,
    output wire [`NF_USER_DROP_BITS-1:0]    m_drop,
    output wire [`NF_USER_SLOT_BITS-1:0]    m_slot,
    output reg                              m_valid,
    input  wire                             m_ready,  // from a register
    output wire                             misframed
);
    localparam TAG = `NF_USER_SHELL_BITS, HOP = `NF_SHELL_HOP_BITS, LENGTH = `NF_USER_LENGTH_BITS;
    localparam REST = `NF_SHELL_PACKET_ROUTE_BITS - HOP, USER = `NF_USER_BITS;

    // Into the core.
    wire [HOP-1:0] hop;
    wire [REST-1:0] s_rest, to_rest;
    wire [WIDTH/8-1:0] s_keep;
    wire [USER-1:0] s_user = `NF_USER_PACK(
        s_packet[`NF_SHELL_PACKET_TIME], s_packet[`NF_SHELL_PACKET_LENGTH], hop[`NF_SHELL_HOP_SLOT],
        s_packet[`NF_SHELL_PACKET_REVERSE], {`NF_USER_LABEL_BITS{1'b0}}, `NF_DROP_NONE, s_packet[`NF_SHELL_PACKET_TAG]
    );
    wire offered, is_probe, has_room;
    reg entering;  // the next beat into the core is a first one
    reg passing;   // a probe has the way out

    wire taken = passing ? has_room : isolated || (to_tready && !is_probe);

    assign {s_rest, hop} = s_packet[`NF_SHELL_PACKET_ROUTE];
    assign to_tvalid = offered && !is_probe;
    assign given = to_tvalid && entering && to_tready && !isolated;

    nf_keep #(.WIDTH(WIDTH)) lanes (
        .remainder(s_packet[`NF_SHELL_PACKET_LENGTH_LOW +: $clog2(WIDTH / 8)]), .last(s_last), .keep(s_keep)
    );

    nf_skid #(.BITS(1 + REST + USER + 1 + WIDTH / 8 + WIDTH)) inward (
        .clk(clk), .rst(rst), .s_data({s_packet[`NF_SHELL_PACKET_PROBE], s_rest, s_user, s_last, s_keep, s_data}),
        .s_valid(s_valid), .s_ready(s_ready),
        .m_data({is_probe, to_rest, to_tuser, to_tlast, to_tkeep, to_tdata}), .m_valid(offered), .m_ready(taken)
    );

    // Out of it. Once it is isolated, a packet that it had begun is ended, and each that it held is a dropped beat.
    wire [TAG-1:0] lost_tag;
    wire lost_valid;
    reg midway;

    wire [USER-1:0] lost_user = `NF_USER_PACK(48'd0, {LENGTH{1'b0}}, 8'd0, 1'b0, 4'd0, `NF_DROP_REGION_DOWN, lost_tag);
    wire [USER-1:0] from_user = passing ? to_tuser : isolated ? lost_user : from_tuser;
    wire [WIDTH-1:0] from_data = passing ? to_tdata : isolated ? {WIDTH{1'b0}} : from_tdata;
    wire from_valid = passing ? offered : isolated ? midway || lost_valid : from_tvalid;
    wire from_last = passing ? to_tlast : isolated || from_tlast;
    wire moves = from_valid && has_room;
    wire between = moves ? from_last : !midway;  // packets, after this cycle

    assign from_tready = has_room && !passing;

    nf_salvage salvage (
        .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address),
        .enters(offered && entering), .entering_tag(to_tuser[`NF_USER_SHELL]),
        .leaves(moves && !midway), .leaving_tag(from_user[`NF_USER_SHELL]),
        .search(isolated && !empty && !midway && !offered), .lost_tag(lost_tag), .lost_valid(lost_valid)
    );

    wire [WIDTH-1:0] back_data, framed_data;
    wire [USER-1:0] back_user, framed_user;
    wire [LENGTH-1:0] unused_length;
    wire back_last, back_valid, back_ready, starts, framed_first, framed_last, framed_valid, back_severed, wrong_length;
    wire severs = isolated && midway && !passing;
    reg severed;

    // A packet that lacked only its last beat has the right length, so the framer sees nothing wrong.
    assign misframed = wrong_length || severed;

    nf_skid #(.BITS(1 + USER + 1 + WIDTH)) outward (
        .clk(clk), .rst(rst), .s_data({severs, from_user, from_last, from_data}), .s_valid(from_valid),
        .s_ready(has_room), .m_data({back_severed, back_user, back_last, back_data}), .m_valid(back_valid), .m_ready(back_ready)
    );

    nf_framer #(.WIDTH(WIDTH), .USER_BITS(USER)) framer (
        .clk(clk), .rst(rst), .advance(m_ready), .may_start(1'b1),
        .s_data(back_data), .s_last(back_last), .s_length(back_user[`NF_USER_LENGTH]), .s_user(back_user),
        .s_valid(back_valid), .s_ready(back_ready), .start(starts),
        .m_data(framed_data), .m_first(framed_first), .m_last(framed_last), .m_length(unused_length),
        .m_user(framed_user), .m_valid(framed_valid), .misframed(wrong_length)
    );

    wire [REST-1:0] rest;
    wire was_probe;
    reg [USER-1:0] user;

    nf_ram #(.BITS(1 + REST + `NF_USER_SLOT_BITS), .DEPTH(1 << TAG), .FORWARD(0)) routes (
        .clk(clk), .write(offered && entering), .write_address(to_tuser[`NF_USER_SHELL]),
        .write_data({is_probe, to_rest, to_tuser[`NF_USER_SLOT]}),
        .read(starts), .read_address(back_user[`NF_USER_SHELL]), .advance(m_ready), .read_data({was_probe, rest, m_slot})
    );

    assign m_drop = user[`NF_USER_DROP];
    assign m_packet = `NF_SHELL_PACKET_PACK(
        user[`NF_USER_SHELL], user[`NF_USER_TIME], user[`NF_USER_LENGTH], user[`NF_USER_REVERSE], was_probe,
        {{HOP{1'b0}}, rest}
    );

    wire unused = &{hop, user[`NF_USER_SLOT], user[`NF_USER_LABEL]};

    always @(posedge clk) begin
        if (offered && taken) entering <= to_tlast;
        midway <= !between;
        severed <= back_valid && back_ready && back_severed;
        passing <= passing ? !(moves && to_tlast) : offered && is_probe && entering && between && !isolated;
        if (m_ready) {m_valid, m_first, m_last, m_data, user} <= {framed_valid, framed_first, framed_last, framed_data, framed_user};
        if (rst) {entering, passing, midway, m_valid} <= 4'b1000;
    end
endmodule

`default_nettype wire
