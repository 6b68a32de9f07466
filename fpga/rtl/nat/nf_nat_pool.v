// The numbers below SIZE that are not in use. It fills itself after a reset, one a cycle.
`default_nettype none

module nf_nat_pool #(
    parameter SIZE = 128  // a power of two
) (
    input wire clk,
    input wire rst,
    output wire ready,

    output wire has_next,
    output wire [$clog2(SIZE)-1:0] next,
    input wire take,

    input wire give,
    input wire [$clog2(SIZE)-1:0] given
);
    localparam BITS = $clog2(SIZE);

    reg [BITS:0] filled;
    assign ready = filled[BITS];
    always @(posedge clk) filled <= rst ? {(BITS + 1) {1'b0}} : ready ? filled : filled + 1'b1;

    wire unused_room;
    wire [BITS:0] unused_count;
    nf_fifo #(.BITS(BITS), .DEPTH(SIZE), .BLOCK(0)) numbers (
        .clk(clk), .rst(rst), .s_data(ready ? given : filled[BITS-1:0]), .s_valid(give || !ready),
        .s_ready(unused_room), .m_data(next), .m_valid(has_next), .m_ready(take), .count(unused_count)
    );
endmodule

`default_nettype wire
