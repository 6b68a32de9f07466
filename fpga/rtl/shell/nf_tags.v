// Gives each packet in the shell a tag, and so knows how much the shell holds.
//
// When `lossless`, it gives none unless everything inside would still fit in a single queue. No queue can then fill.
`default_nettype none
`include "nf_defs.vh"

module nf_tags #(
    parameter WIDTH = 512,
    parameter BEAT_LIMIT = 360,   // a queue with no more than these has room for another packet
    parameter PACKET_LIMIT = 224
) (
    input  wire                            clk,
    input  wire                            rst,
    input  wire                            wiping,
    input  wire [15:0]                     wipe_address,
    input  wire                            lossless,
    input  wire                            epoch,
    output wire [`NF_USER_SHELL_BITS-1:0]  tag,
    output wire                            tag_valid,
    input  wire                            take,
    input  wire [`NF_USER_LENGTH_BITS-1:0] take_length,
    input  wire                            free,
    input  wire [`NF_USER_SHELL_BITS-1:0]  free_tag,
    output reg                             bounded,  // everything inside fits in one queue, and will
    output reg                             sparse,   // and in half of one
    output reg                             settled,
    output wire                            empty
);
    localparam TAG = `NF_USER_SHELL_BITS, LANE = $clog2(WIDTH / 8), BEATS = `NF_USER_LENGTH_BITS - LANE;

    reg [TAG-1:0] taken_tag;
    reg [BEATS-1:0] taken_beats;
    reg taken, taken_epoch, roomy, allowed;
    reg [1:0] freeing;
    reg [TAG:0] even, odd, packets;  // by epoch, and both
    reg [TAG+BEATS-1:0] beats;
    reg [BEATS:0] change;

    wire [BEATS-1:0] freed_beats;
    wire [TAG:0] unused_count;
    wire freed = freeing[1];
    wire freed_epoch, any_free, unused_room;
    wire unused = &take_length[LANE-1:0];

    nf_fifo #(.BITS(TAG), .DEPTH(1 << TAG)) pool (
        .clk(clk), .rst(rst), .s_data(wiping ? wipe_address[TAG-1:0] : free_tag),
        .s_valid(wiping ? wipe_address[15:TAG] == 0 : free), .s_ready(unused_room),
        .m_data(tag), .m_valid(any_free), .m_ready(take), .count(unused_count)
    );

    nf_ram #(.BITS(1 + BEATS), .DEPTH(1 << TAG), .FORWARD(0)) charges (
        .clk(clk), .write(taken), .write_address(taken_tag), .write_data({taken_epoch, taken_beats}),
        .read(1'b1), .read_address(free_tag), .advance(1'b1), .read_data({freed_epoch, freed_beats})
    );

    assign tag_valid = any_free && allowed;
    assign empty = packets == 0 && !taken;

    function [TAG:0] counted(input [TAG:0] count, input up, input down);
        counted = count + {{TAG{down && !up}}, up != down};
    endfunction

    always @(posedge clk) begin
        {taken, taken_tag, taken_epoch} <= {take, tag, epoch};
        taken_beats <= take_length[LANE +: BEATS] + 1'b1;
        freeing <= {freeing[0], free};

        even <= counted(even, taken && !taken_epoch, freed && !freed_epoch);
        odd <= counted(odd, taken && taken_epoch, freed && freed_epoch);
        packets <= counted(packets, taken, freed);
        change <= (taken ? {1'b0, taken_beats} : 0) - (freed ? {1'b0, freed_beats} : 0);
        beats <= beats + {{TAG-1{change[BEATS]}}, change};

        // These lag by five cycles. The limits leave room for what can arrive whole in that time.
        roomy <= beats <= BEAT_LIMIT[TAG+BEATS-1:0] && packets <= PACKET_LIMIT[TAG:0];
        sparse <= beats <= BEAT_LIMIT[TAG+BEATS:1] && packets <= PACKET_LIMIT[TAG+1:1];
        allowed <= !wiping && (roomy || !lossless);
        bounded <= lossless && (bounded || roomy);
        settled <= (epoch ? even : odd) == 0;
        if (rst) {taken, freeing, even, odd, packets, change, beats, allowed, bounded} <= 0;
    end
endmodule

`default_nettype wire
