// Token buckets. It takes a charge in every cycle, to the same bucket too, and answers ten cycles later.
//
// What a bucket has gained follows from times alone. So the multiplication is pipelined, and the loop through a
// bucket's tokens is one addition. A signal's suffix is its stage.
`default_nettype none

module nf_buckets #(
    parameter ADDRESS_BITS = 7,
    parameter TOKENS = 53,
    parameter COST = 27
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    valid,
    input  wire [ADDRESS_BITS-1:0] bucket,
    input  wire                    fresh,  // the bucket is full, and has no past
    input  wire [47:0]             moment,
    input  wire [33:0]             rate,
    input  wire [TOKENS-1:0]       size,
    input  wire [COST-1:0]         cost,
    output wire                    answered,
    output reg                     paid
);
    localparam LIMB = 17;  // what one multiplier takes unsigned, on every family

    reg [10:1] valids;
    reg [47:0] moment1;
    reg [48:0] elapsed2;
    reg [3*LIMB-1:0] elapsed3;
    reg [5:1] freshes;

    wire [47:0] last1;
    wire [48:0] elapsed1 = {1'b0, moment1} - {1'b0, last1};
    wire [2*LIMB-1:0] rate3;
    wire [ADDRESS_BITS-1:0] bucket8;
    wire [TOKENS-1:0] size7;
    wire [COST-1:0] cost7;

    // A bucket's clock never goes back.
    nf_cells #(.BITS(48), .ADDRESS_BITS(ADDRESS_BITS)) clocks (
        .clk(clk), .valid(valid), .address(bucket), .value(last1), .next(!freshes[1] && elapsed1[48] ? last1 : moment1)
    );
    nf_delay #(.BITS(2 * LIMB), .CYCLES(3)) rate_to_3 (.clk(clk), .in(rate), .out(rate3));
    nf_delay #(.BITS(TOKENS + COST), .CYCLES(7)) terms_to_7 (.clk(clk), .in({size, cost}), .out({size7, cost7}));
    nf_delay #(.BITS(ADDRESS_BITS), .CYCLES(8)) bucket_to_8 (.clk(clk), .in(bucket), .out(bucket8));

    reg [2*LIMB-1:0] low0, low1, low2, high0, high1, high2;  // stage 4: by the rate's limb, and the time's
    reg [4*LIMB-1:0] low5, high5;
    reg [5*LIMB-1:0] gain6;
    reg [TOKENS-1:0] gain7, gain8, gain9, size8, topped9;
    reg [TOKENS:0] room8, room9, change8, change9, rest8;
    reg fresh6, brims7, brims8, brims9, affords9;

    wire [TOKENS:0] wide_cost7 = {{TOKENS + 1 - COST{1'b0}}, cost7};

    always @(posedge clk) begin
        valids <= rst ? 10'd0 : {valids[9:1], valid};
        {fresh6, freshes} <= {freshes, fresh};
        {moment1, elapsed2} <= {moment, elapsed1};
        elapsed3 <= elapsed2[48] ? 0 : {3'd0, elapsed2[47:0]};

        low0 <= elapsed3[0+:LIMB] * rate3[0+:LIMB];
        low1 <= elapsed3[LIMB+:LIMB] * rate3[0+:LIMB];
        low2 <= elapsed3[2*LIMB+:LIMB] * rate3[0+:LIMB];
        high0 <= elapsed3[0+:LIMB] * rate3[LIMB+:LIMB];
        high1 <= elapsed3[LIMB+:LIMB] * rate3[LIMB+:LIMB];
        high2 <= elapsed3[2*LIMB+:LIMB] * rate3[LIMB+:LIMB];
        low5 <= {low2, low0} + {{LIMB{1'b0}}, low1, {LIMB{1'b0}}};
        high5 <= {high2, high0} + {{LIMB{1'b0}}, high1, {LIMB{1'b0}}};
        gain6 <= {{LIMB{1'b0}}, low5} + {high5, {LIMB{1'b0}}};
        {brims7, gain7} <= {fresh6 || gain6[5*LIMB-1:TOKENS] != 0, gain6[TOKENS-1:0]};

        // The top bit of each difference is its sign.
        room8 <= {1'b0, size7} - {1'b0, gain7};
        change8 <= {1'b0, gain7} - wide_cost7;
        rest8 <= {1'b0, size7} - wide_cost7;
        {brims8, gain8, size8} <= {brims7, gain7, size7};

        {affords9, topped9} <= rest8[TOKENS] ? {1'b0, size8} : {1'b1, rest8[TOKENS-1:0]};
        {brims9, room9, change9, gain9} <= {brims8 || room8[TOKENS], room8, change8, gain8};
    end

    wire [TOKENS-1:0] tokens;
    wire [TOKENS:0] after = {1'b0, tokens} + change9;
    wire full = brims9 || {1'b0, tokens} >= room9;

    nf_cells #(.BITS(TOKENS), .ADDRESS_BITS(ADDRESS_BITS)) levels (
        .clk(clk), .valid(valids[8]), .address(bucket8), .value(tokens),
        .next(full ? topped9 : after[TOKENS] ? tokens + gain9 : after[TOKENS-1:0])
    );

    assign answered = valids[10];

    always @(posedge clk) paid <= full ? affords9 : !after[TOKENS];
endmodule

`default_nettype wire
