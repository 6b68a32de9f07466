// Holds packets while a core decides, then sends each on with its verdict.
//
// The core watches the beats that go in, and gives one verdict for each packet, in order, at any time after its first
// beat. A packet goes in only when there is room for its verdict too, so the core's pipeline never has to stall.
// A packet starts to leave three cycles after its verdict (four if HOLD is large), even if its end has yet to arrive.
`default_nettype none
`include "nf_defs.vh"

module nf_gate #(
    parameter WIDTH = 512,
    parameter HOLD = 192,    // the most bytes of a packet that the core waits for
    parameter LATENCY = 32,  // cycles from then to the verdict. A slower verdict costs throughput, and nothing else
    parameter NOTE_BITS = 1,
    parameter USUAL_HOLD = HOLD  // less saves RAM, but short packets may then be slowed just after a longer wait
) (
    input wire clk,
    input wire rst,
    input wire pause,  // no beat goes in during the next cycle

    input wire [WIDTH-1:0] s_axis_tdata,
    input wire [WIDTH/8-1:0] s_axis_tkeep,
    input wire s_axis_tvalid,
    output reg s_axis_tready,
    input wire s_axis_tlast,
    input wire [`NF_USER_BITS-1:0] s_axis_tuser,

    input wire verdict_valid,
    input wire [`NF_DROP_BITS-1:0] verdict_drop,
    input wire [`NF_USER_LABEL_BITS-1:0] verdict_label,  // 0 leaves the packet's own
    input wire [NOTE_BITS-1:0] verdict_note,

    output wire [WIDTH-1:0] m_axis_tdata,
    output wire [WIDTH/8-1:0] m_axis_tkeep,
    output wire m_axis_tvalid,
    input wire m_axis_tready,
    output wire m_axis_tlast,
    output wire [`NF_USER_BITS-1:0] m_axis_tuser,  // this and the note are beside every beat of their packet
    output wire [NOTE_BITS-1:0] m_note
);
    localparam BYTES = WIDTH / 8;
    localparam BEAT_BITS = WIDTH + BYTES + 1;
    localparam VERDICT_BITS = `NF_DROP_BITS + `NF_USER_LABEL_BITS + NOTE_BITS;

    // Ready is low once a queue is within MARGIN of full. That covers the beat on its way in, and the packets that
    // have left the count of `users` while their verdicts are still to be queued.
    localparam MARGIN = 4;
    localparam IN_FLIGHT = LATENCY + MARGIN + 4;
    localparam BEAT_ADDRESS = $clog2((HOLD + BYTES - 1) / BYTES + IN_FLIGHT);
    localparam PACKET_ADDRESS = $clog2((USUAL_HOLD + 63) / 64 + IN_FLIGHT);
    localparam [BEAT_ADDRESS:0] MOST_BEATS = (1 << BEAT_ADDRESS) - MARGIN;
    localparam [PACKET_ADDRESS:0] MOST_PACKETS = (1 << PACKET_ADDRESS) - MARGIN;

    wire entering = s_axis_tvalid && s_axis_tready;
    wire [BEAT_ADDRESS:0] beats_held;
    wire [PACKET_ADDRESS:0] packets_held, unused_count;
    wire [2:0] unused_ready;
    reg first;

    always @(posedge clk) begin
        if (entering) first <= s_axis_tlast;
        s_axis_tready <= !pause && beats_held < MOST_BEATS && packets_held < MOST_PACKETS;
        if (rst) {first, s_axis_tready} <= 2'b10;
    end

    wire [BEAT_BITS-1:0] beat;
    wire [`NF_USER_BITS-1:0] user;
    wire [`NF_DROP_BITS-1:0] drop;
    wire [`NF_USER_LABEL_BITS-1:0] label;
    wire [NOTE_BITS-1:0] note;
    wire has_beat, has_user, has_verdict, can_leave;

    wire decided = has_beat && has_user && has_verdict;
    wire leaving = decided && can_leave;
    wire ending = leaving && beat[BEAT_BITS-1];

    nf_fifo #(.BITS(BEAT_BITS), .DEPTH(1 << BEAT_ADDRESS)) beats (
        .clk(clk), .rst(rst), .s_data({s_axis_tlast, s_axis_tkeep, s_axis_tdata}), .s_valid(entering),
        .s_ready(unused_ready[0]), .m_data(beat), .m_valid(has_beat), .m_ready(leaving), .count(beats_held)
    );
    nf_fifo #(.BITS(`NF_USER_BITS), .DEPTH(1 << PACKET_ADDRESS)) users (
        .clk(clk), .rst(rst), .s_data(s_axis_tuser), .s_valid(entering && first),
        .s_ready(unused_ready[1]), .m_data(user), .m_valid(has_user), .m_ready(ending), .count(packets_held)
    );
    nf_fifo #(.BITS(VERDICT_BITS), .DEPTH(1 << PACKET_ADDRESS)) verdicts (
        .clk(clk), .rst(rst), .s_data({verdict_drop, verdict_label, verdict_note}), .s_valid(verdict_valid),
        .s_ready(unused_ready[2]), .m_data({drop, label, note}), .m_valid(has_verdict), .m_ready(ending),
        .count(unused_count)
    );

    reg [`NF_USER_BITS-1:0] judged;
    always @* begin
        judged = user;
        judged[`NF_USER_DROP] = drop;
        if (|label) judged[`NF_USER_LABEL] = label;
    end

    nf_skid #(.BITS(NOTE_BITS + `NF_USER_BITS + BEAT_BITS)) out (
        .clk(clk), .rst(rst), .s_data({note, judged, beat}), .s_valid(decided), .s_ready(can_leave),
        .m_data({m_note, m_axis_tuser, m_axis_tlast, m_axis_tkeep, m_axis_tdata}),
        .m_valid(m_axis_tvalid), .m_ready(m_axis_tready)
    );
endmodule

`default_nettype wire
