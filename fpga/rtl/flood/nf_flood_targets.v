// Each destination's count of unfinished handshakes. A signal's suffix is its cycle, and the set is read in cycle 0.
//
// A set has four ways, and a fifth count for the destinations that find no room. A way from another window is empty.
`default_nettype none

module nf_flood_targets #(
    parameter SET_BITS = 8,
    parameter COUNT = 20
) (
    input wire clk,
    input wire [SET_BITS-1:0] set_0,
    input wire [31:0] address_2,
    input wire [31:0] stamp_2,
    input wire in_window_3,
    input wire claims_3,  // a destination with no way takes one that has nothing open
    output reg [COUNT-1:0] open_5,
    output reg flooded_5,
    output wire shared_7,

    // To the way that was found, or to every way.
    input wire write_7,
    input wire wipe_7,
    input wire [SET_BITS-1:0] set_7,
    input wire [31:0] address_7,
    input wire [31:0] stamp_7,
    input wire [COUNT-1:0] open_7,
    input wire flooded_7
);
    localparam WAYS = 4, STATE = COUNT + 1;

    reg [WAYS:0] current_3, named_3, idle_3, found_4, way_4, way_5, way_6, way_7;
    reg [(WAYS+1)*STATE-1:0] states_3, states_4;
    assign shared_7 = way_7[WAYS];

    genvar w;
    generate
        for (w = 0; w <= WAYS; w = w + 1) begin : way
            wire [31:0] address, stamp;
            wire [STATE-1:0] state;
            nf_ram #(.BITS(64 + STATE), .DEPTH(1 << SET_BITS), .FORWARD(0)) ram (
                .clk(clk), .write(write_7 && way_7[w] || wipe_7), .write_address(set_7),
                .write_data({address_7, stamp_7, flooded_7, open_7}),
                .read(1'b1), .read_address(set_0), .advance(1'b1), .read_data({address, stamp, state})
            );
            always @(posedge clk) begin
                current_3[w] <= stamp == stamp_2;
                named_3[w] <= w == WAYS || address == address_2;
                idle_3[w] <= state[COUNT-1:0] == 0;
                states_3[w*STATE+:STATE] <= state;
            end
        end
    endgenerate

    wire [WAYS:0] live_3 = in_window_3 ? current_3 : {(WAYS + 1) {1'b0}};
    wire [WAYS-1:0] own_3 = live_3[WAYS-1:0] & named_3[WAYS-1:0];
    wire [WAYS-1:0] spare_3 = claims_3 ? ~live_3[WAYS-1:0] | idle_3[WAYS-1:0] : {WAYS{1'b0}};
    wire [WAYS-1:0] first_spare_3 = spare_3 & ~{|spare_3[2:0], |spare_3[1:0], spare_3[0], 1'b0};
    wire homeless_3 = !(|own_3) && !(|spare_3);

    reg [STATE-1:0] state_4;
    integer i;
    always @* begin
        state_4 = {STATE{1'b0}};
        for (i = 0; i <= WAYS; i = i + 1) state_4 = state_4 | states_4[i*STATE+:STATE] & {STATE{found_4[i]}};
    end

    always @(posedge clk) begin
        found_4 <= {homeless_3 && live_3[WAYS], own_3};
        way_4 <= {homeless_3, |own_3 ? own_3 : first_spare_3};
        {states_4, way_5, way_6, way_7} <= {states_3, way_4, way_5, way_6};
        {flooded_5, open_5} <= state_4;
    end

    wire unused = &{1'b0, named_3[WAYS], idle_3[WAYS]};
endmodule

`default_nettype wire
