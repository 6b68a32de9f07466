// A key's row in each way, two cycles after the key.
//
// The digest is a Toeplitz hash (Krawczyk, "LFSR-based Hashing and Authentication"): whichever two keys are chosen,
// they agree under one seed in 2^DIGEST. It is linear, so consecutive keys would crowd a few rows of some ways. Each
// way therefore adds two windows of the digest, whose carries break that up.
`default_nettype none

module nf_table_hash #(
    parameter KEY_BITS = 110,
    parameter ROW_BITS = 9,
    parameter WAYS = 8,
    parameter SEED_BITS = 160
) (
    input  wire                     clk,
    input  wire [SEED_BITS-1:0]     seed,
    input  wire                     valid,
    input  wire [KEY_BITS-1:0]      key,
    input  wire                     fixed,  // the row is not hashed, but given
    input  wire [ROW_BITS-1:0]      fixed_row,
    output reg  [WAYS*ROW_BITS-1:0] rows
);
    localparam DIGEST = ROW_BITS + 15;
    localparam LOW = KEY_BITS / 2;
    localparam HIGH = KEY_BITS - LOW;

    reg [DIGEST-1:0] low, high;
    reg was_fixed;
    reg [ROW_BITS-1:0] given;

    wire [2*DIGEST-1:0] ring = {2{low ^ high}};
    wire unused = &{1'b0, seed, ring};

    integer i;
    always @(posedge clk) begin
        if (valid && !fixed)
            for (i = 0; i < DIGEST; i = i + 1) begin
                low[i] <= ^(key[LOW-1:0] & seed[i+:LOW]);
                high[i] <= ^(key[KEY_BITS-1:LOW] & seed[i+LOW+:HIGH]);
            end
        {was_fixed, given} <= {fixed, fixed_row};

        for (i = 0; i < WAYS; i = i + 1)
            rows[i*ROW_BITS+:ROW_BITS] <= was_fixed ? given
                : (ring[(2*i)%DIGEST+:ROW_BITS] + ring[(2*i+ROW_BITS)%DIGEST+:ROW_BITS])
                  ^ ring[(2*i+2*ROW_BITS)%DIGEST+:ROW_BITS];
    end
endmodule

`default_nettype wire
