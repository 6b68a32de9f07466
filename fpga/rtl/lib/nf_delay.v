// Gives its input CYCLES later, from 1. It has no reset, so that it can become a shift register in LUTs.
`default_nettype none

module nf_delay #(
    parameter BITS = 1,
    parameter CYCLES = 1
) (
    input  wire            clk,
    input  wire [BITS-1:0] in,
    output wire [BITS-1:0] out
);
    genvar i;
    generate
        for (i = 0; i < CYCLES; i = i + 1) begin : stage
            reg [BITS-1:0] held;
            if (i == 0) begin : head
                always @(posedge clk) held <= in;
            end else begin : tail
                always @(posedge clk) held <= stage[i-1].held;
            end
        end
    endgenerate

    assign out = stage[CYCLES-1].held;
endmodule

`default_nettype wire
