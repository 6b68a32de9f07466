// The CRC-32C of some bytes, a cycle later. Each of its bits is the parity of a fixed choice of theirs.
`default_nettype none

module nf_crc32c #(
    parameter BITS = 32
) (
    input wire clk,
    input wire valid,
    input wire [BITS-1:0] data,  // the first byte is the highest
    output reg [31:0] crc
);
    localparam [31:0] POLYNOMIAL = 32'h82f63b78;

    // Runs the shift register backwards from one bit of the result. The top bit is that result for data of zeros.
    function [BITS:0] choice(input integer result);
        integer step;
        reg [31:0] state;
        begin
            state = 32'd1 << result;
            choice = 0;
            for (step = BITS - 1; step >= 0; step = step - 1) begin
                state = {state[30:0], ^(state & POLYNOMIAL)};
                choice[BITS-8-step/8*8+step%8] = state[0];
            end
            choice[BITS] = ~^state;
        end
    endfunction

    genvar i;
    generate
        for (i = 0; i < 32; i = i + 1) begin : result_bit
            localparam [BITS:0] CHOICE = choice(i);
            always @(posedge clk) if (valid) crc[i] <= ^({1'b1, data} & CHOICE);
        end
    endgenerate
endmodule

`default_nettype wire
