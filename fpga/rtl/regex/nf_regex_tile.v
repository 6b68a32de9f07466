// 32 positions of a nondeterministic automaton, each a flip-flop. models/automata/tables.py says what the rows hold.
//
// The edges between positions are in small tables of distributed RAM, so they can change without synthesis. Those hold
// one bank's edges at a time, and LOAD tokens copy them from the block RAM. All that leaves a tile is registered, and
// the next tile works a cycle later. So the clock rate does not depend on the number of tiles.
`default_nettype none
`include "nf_regex.vh"

// The inputs are public, and it calls no function, so that a simulator's compiler finds all tiles alike and builds one.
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

    wire steps = token[`NF_TOKEN_STEP], clears = token[`NF_TOKEN_CLEAR], loads = token[`NF_TOKEN_LOAD];
    wire [3:0] entry = token[6:3];  // of rows 0 to 127. Row 128 is `carried`

    reg [31:0] state;
    reg [`NF_TRACKS-1:0] carried;
    wire [`NF_TRACKS-1:0] tracks;
    wire [31:0] near;

    genvar g, q;
    generate
        for (g = 0; g < 8; g = g + 1) begin : group
            (* ram_style = "distributed" *) reg [19:0] effects [0:15];
            wire loaded = loads && !token[7] && token[2:0] == g;
            always @(posedge clk) if (loaded) effects[entry] <= row[19:0];

            wire [19:0] effect = effects[state[4*g+:4]];
            wire [`NF_TRACKS-1:0] drives = effect[19:8];
            if (g == 0) begin : head
                assign near[3:0] = effect[3:0];
            end else begin : tail
                assign near[4*g+:4] = effect[3:0] | {1'b0, group[g-1].effect[6:4]};
            end
        end

        // The places that hear each four tracks. A RAM is as wide as the part of a row that it is loaded from.
        for (q = 0; q < 3; q = q + 1) begin : quad
            wire [31:0] heard;
            for (g = 32 * q / 12; 12 * g < 32 * q + 32; g = g + 1) begin : part
                localparam LOW = 12 * g > 32 * q ? 12 * g : 32 * q;
                localparam BITS = (12 * g + 12 < 32 * q + 32 ? 12 * g + 12 : 32 * q + 32) - LOW;
                (* ram_style = "distributed" *) reg [BITS-1:0] hearers [0:15];
                always @(posedge clk) if (group[g].loaded) hearers[entry] <= row[20+LOW%12+:BITS];
                assign heard[LOW%32+:BITS] = hearers[tracks[4*q+:4]];
            end
        end
    endgenerate

    assign tracks = tracks_in & carried | (group[0].drives | group[1].drives | group[2].drives | group[3].drives) |
                                          (group[4].drives | group[5].drives | group[6].drives | group[7].drives);

    reg accepts;
    reg [2:0] accepting;
    always @(posedge clk) begin
        {token, token_out} <= {token_out, token_in};
        if (loads && token[7]) carried <= row[`NF_TRACKS-1:0];
        if (clears) state <= 32'd0;
        else if (steps) state <= row & (near | quad[0].heard | quad[1].heard | quad[2].heard);
        tracks_out <= tracks;
        accepts <= 1'b1;
        if (group[0].effect[7]) accepting <= 3'd0;
        else if (group[1].effect[7]) accepting <= 3'd1;
        else if (group[2].effect[7]) accepting <= 3'd2;
        else if (group[3].effect[7]) accepting <= 3'd3;
        else if (group[4].effect[7]) accepting <= 3'd4;
        else if (group[5].effect[7]) accepting <= 3'd5;
        else if (group[6].effect[7]) accepting <= 3'd6;
        else {accepts, accepting} <= {group[7].effect[7], 3'd7};
        found_out <= found_in[`NF_GROUP_BITS] ? found_in : {accepts, index, accepting};
    end

    wire unused = &{token[10:8], group[7].effect[6:4]};
endmodule

`default_nettype wire
