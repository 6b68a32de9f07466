// Feeds a pipeline that may abandon its work. A word is kept until it is `done`, and after a `redo` every word that is
// not done comes out again.
`default_nettype none

module nf_redo_queue #(
    parameter BITS = 32,
    parameter DEPTH = 128  // a power of two
) (
    input wire clk,
    input wire rst,

    input wire s_valid,
    input wire [BITS-1:0] s_data,
    output reg half_full,

    output reg m_valid,
    output wire [BITS-1:0] m_data,
    input wire done,
    input wire redo  // only with `done`
);
    localparam ADDRESS = $clog2(DEPTH);

    reg [ADDRESS-1:0] tail, head, oldest;
    reg fetching;
    wire [ADDRESS-1:0] held = tail - oldest;
    wire waiting = head != tail;

    nf_ram #(.BITS(BITS), .DEPTH(DEPTH), .FORWARD(0)) ram (
        .clk(clk), .write(s_valid), .write_address(tail), .write_data(s_data),
        .read(1'b1), .read_address(head), .advance(1'b1), .read_data(m_data)
    );

    always @(posedge clk) begin
        if (s_valid) tail <= tail + 1'b1;
        if (done) oldest <= oldest + 1'b1;
        if (redo) head <= oldest + 1'b1;
        else if (waiting) head <= head + 1'b1;
        {m_valid, fetching} <= redo ? 2'b00 : {fetching, waiting};
        half_full <= held[ADDRESS-1];
        if (rst) {tail, head, oldest, m_valid, fetching} <= 0;
    end
endmodule

`default_nettype wire
