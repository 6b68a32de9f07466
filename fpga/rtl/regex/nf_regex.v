// The regular-expression engine. It reads a byte in every cycle, whatever the patterns and the text.
//
// It stores eight banks of patterns and works on one. To change that, wait for the last m_end, set `bank`, and two
// cycles later hold `wanted` until `ready`, which takes 131 cycles. A text is s_begin, its bytes and s_end, each in a
// cycle of its own. The next may begin six cycles after that.
`default_nettype none
`include "nf_regex.vh"

module nf_regex #(
    parameter TILES = 36  // at most 64
) (
    input wire clk,
    input wire rst,

    // Never to a bank that a text is being read with.
    input wire write_row,
    input wire write_symbol,
    input wire [2:0] write_bank,
    input wire [13:0] write_index,  // the tile and the row, or the symbol
    input wire [31:0] write_data,

    input wire [2:0] bank,
    input wire wanted,
    output reg ready,

    input wire s_begin,
    input wire s_valid,
    input wire [7:0] s_byte,
    input wire s_end,

    output reg m_hit,  // in the order that matches end, and perhaps more than once for each
    output reg [`NF_GROUP_BITS-1:0] m_group,
    output wire m_end  // after the text's last hit
);
    localparam [8:0] BEGIN = 9'd256, END = 9'd257, LAST_NEWLINE = 9'd258;

    // ---- From bytes to symbols. Each byte waits for the next, as a line feed that ends the text is special ----

    reg [7:0] held;
    reg [8:0] symbol;
    reg [1:0] ending;
    reg holding, stepping;
    always @(posedge clk) begin
        if (s_valid) held <= s_byte;
        holding <= !s_begin && (holding || s_valid);
        ending <= {ending[0], s_end};
        stepping <= s_begin || ending[0] || holding && (s_valid || s_end);
        symbol <= s_begin ? BEGIN : ending[0] ? END : s_end && held == "\n" ? LAST_NEWLINE : {1'b0, held};
    end

    wire [7:0] class_row;
    wire steps, clears;
    nf_ram #(.BITS(8), .DEPTH(4096), .FORWARD(0)) classes (
        .clk(clk), .write(write_symbol), .write_address({write_bank, write_index[8:0]}), .write_data(write_data[7:0]),
        .read(1'b1), .read_address({bank, symbol}), .advance(1'b1), .read_data(class_row)
    );
    nf_delay #(.CYCLES(2)) step_to_row (.clk(clk), .in(stepping), .out(steps));
    nf_delay #(.CYCLES(3)) clear_to_row (.clk(clk), .in(ending[1]), .out(clears));

    // ---- Which bank the tiles hold ----

    reg [2:0] loaded_bank;
    reg [7:0] load_row;
    reg loading;
    reg [`NF_TOKEN_BITS-1:0] token;
    always @(posedge clk) begin
        load_row <= loading ? load_row + 8'd1 : 8'd0;
        loading <= loading ? !load_row[7] : wanted && !ready;
        if (loading) {ready, loaded_bank} <= {load_row[7], bank};
        else if (bank != loaded_bank || write_row && write_bank == loaded_bank) ready <= 1'b0;
        token <= loading ? {3'b110, bank, load_row} : {1'b0, clears, steps, bank, class_row};
        if (rst) {loading, ready} <= 2'b00;
    end

    // ---- The tiles. They need no reset: a load clears them, and outlasts whatever was on its way through ----

    // A write passes from each four tiles to the next, so that no wire has to reach them all.
    genvar t;
    generate
        for (t = 0; t < (TILES + 3) / 4; t = t + 1) begin : relay
            reg valid;
            reg [5:0] tile;
            reg [`NF_TOKEN_ADDRESS] address;
            reg [31:0] data;
            if (t == 0) begin : head
                always @(posedge clk) begin
                    {valid, tile} <= {write_row, write_index[13:8]};
                    {address, data} <= {write_bank, write_index[7:0], write_data};
                end
            end else begin : tail
                always @(posedge clk) begin
                    valid <= relay[t-1].valid;
                    tile <= relay[t-1].tile;
                    address <= relay[t-1].address;
                    data <= relay[t-1].data;
                end
            end
        end

        for (t = 0; t < TILES; t = t + 1) begin : place
            localparam [5:0] INDEX = t;
            wire [`NF_TOKEN_BITS-1:0] token_in, token_out;
            wire [`NF_TRACKS-1:0] tracks_in, tracks_out;
            wire [`NF_GROUP_BITS:0] found_in, found_out;
            if (t == 0) begin : head
                assign token_in = token;
                assign {tracks_in, found_in} = 0;
            end else begin : tail
                assign token_in = place[t-1].token_out;
                assign tracks_in = place[t-1].tracks_out;
                assign found_in = place[t-1].found_out;
            end
            nf_regex_tile tile (
                .clk(clk), .index(INDEX), .write(relay[t/4].valid && relay[t/4].tile == INDEX),
                .write_address(relay[t/4].address), .write_data(relay[t/4].data),
                .token_in(token_in), .tracks_in(tracks_in), .found_in(found_in),
                .token_out(token_out), .tracks_out(tracks_out), .found_out(found_out)
            );
        end
    endgenerate

    wire [`NF_TOKEN_BITS-1:0] spent = place[TILES-1].token_out;
    wire [`NF_GROUP_BITS:0] found = place[TILES-1].found_out;
    always @(posedge clk) {m_hit, m_group} <= {ready && found[`NF_GROUP_BITS], found[`NF_GROUP_BITS-1:0]};
    nf_delay #(.CYCLES(5)) end_after_hits (
        .clk(clk), .in(spent[`NF_TOKEN_CLEAR] && !spent[`NF_TOKEN_LOAD]), .out(m_end)
    );

    wire unused = &{spent, place[TILES-1].tracks_out};
endmodule

`default_nettype wire
