// 32 positions of a nondeterministic automaton, each a flip-flop. models/automata/tables.py says what the rows hold.
//
// The edges between positions are in small tables of distributed RAM, so they can change without synthesis. Those hold
// one bank's edges at a time, and LOAD tokens copy them from the block RAM. All that leaves a tile is registered, and
// the next tile works a cycle later. So the clock rate does not depend on the number of tiles.
`default_nettype none
`include "nf_regex.vh"

// The inputs are public so that Verilator compiles one tile, and not each with its neighbours' signals written in.
module nf_regex_tile (
    input wire clk,
    input wire [5:0] index /*verilator public_flat_rd*/,

    input wire write /*verilator public_flat_rd*/,
    input wire [`NF_TOKEN_ADDRESS] write_address /*verilator public_flat_rd*/,
    input wire [31:0] write_data /*verilator public_flat_rd*/,

    input wire [`NF_TOKEN_BITS-1:0] token_in /*verilator public_flat_rd*/,
    input wire [`NF_TRACKS-1:0] tracks_in /*verilator public_flat_rd*/,
    input wire [`NF_GROUP_BITS:0] found_in /*verilator public_flat_rd*/,  // whether a pattern has matched, and where

    output reg [`NF_TOKEN_BITS-1:0] token_out,
    output reg [`NF_TRACKS-1:0] tracks_out,
    output reg [`NF_GROUP_BITS:0] found_out  // four cycles after token_out
);
    /*verilator no_inline_module*/

    reg [`NF_TOKEN_BITS-1:0] token;
    wire [31:0] row;
    nf_ram #(.BITS(32), .DEPTH(2048), .FORWARD(0)) rows (
        .clk(clk), .write(write), .write_address(write_address), .write_data(write_data),
        .read(1'b1), .read_address(token_in[`NF_TOKEN_ADDRESS]), .advance(1'b1), .read_data(row)
    );

    // Rows 0 to 127 are 16 entries of 8 rows. Row 128 is `carried`.
    wire loads_entry = token[`NF_TOKEN_LOAD] && !token[7];
    wire [3:0] entry = token[6:3];

    reg [31:0] state;
    reg [`NF_TRACKS-1:0] carried, tracks;
    wire [31:0] heard, own, onward;
    wire [8*`NF_TRACKS-1:0] driven;
    wire [7:0] accepts;

    genvar g, q;
    generate
        for (g = 0; g < 8; g = g + 1) begin : group
            wire loads = loads_entry && token[2:0] == g;
            (* ram_style = "distributed" *) reg [19:0] effects [0:15];
            always @(posedge clk) if (loads) effects[entry] <= row[19:0];

            wire [19:0] effect = effects[state[4*g+:4]];
            assign {driven[`NF_TRACKS*g+:`NF_TRACKS], accepts[g], onward[4*g+:3], own[4*g+:4]} = effect;
            assign onward[4*g+3] = 1'b0;

            wire [11:0] hearing;
            for (q = 0; q < 3; q = q + 1) begin : quad
                (* ram_style = "distributed" *) reg [3:0] hearers [0:15];
                always @(posedge clk) if (loads) hearers[entry] <= row[20+4*q+:4];
                assign hearing[4*q+:4] = hearers[tracks[4*q+:4]];
            end
            assign heard[4*g+:4] = hearing[3:0] | hearing[7:4] | hearing[11:8];
        end
    endgenerate

    integer i;
    always @* begin
        tracks = tracks_in & carried;
        for (i = 0; i < 8; i = i + 1) tracks = tracks | driven[`NF_TRACKS*i+:`NF_TRACKS];
    end

    function [2:0] lowest(input [6:0] bits);
        lowest = bits[0] ? 0 : bits[1] ? 1 : bits[2] ? 2 : bits[3] ? 3 : bits[4] ? 4 : bits[5] ? 5 : bits[6] ? 6 : 7;
    endfunction

    reg [7:0] accepted;
    always @(posedge clk) begin
        {token, token_out} <= {token_out, token_in};
        if (token[`NF_TOKEN_LOAD] && token[7]) carried <= row[`NF_TRACKS-1:0];
        if (token[`NF_TOKEN_STEP]) state <= row & (heard | own | onward << 4);
        if (token[`NF_TOKEN_CLEAR]) state <= 32'd0;
        tracks_out <= tracks;
        accepted <= accepts;
        found_out <= found_in[`NF_GROUP_BITS] ? found_in : {|accepted, index, lowest(accepted[6:0])};
    end

    wire unused = &token[10:8];
endmodule

`default_nettype wire
