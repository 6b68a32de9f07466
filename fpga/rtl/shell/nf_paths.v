// The path table: from SPI and SI to a direction and a route. Five stages, which move with `advance`.
//
// A key has one place in each of four ways, and all four are read at once. The host finds the places, by cuckoo hashing.
// There are two copies: it edits the one that packets do not use, and changes `bank`.
`default_nettype none
`include "nf_shell.vh"

module nf_paths #(
    parameter PATHS = 1024
) (
    input  wire                                  clk,
    input  wire                                  rst,
    input  wire                                  advance,
    input  wire                                  bank,
    input  wire [31:0]                           key,
    output reg                                   found,
    output reg                                   held,
    output reg                                   reverse,
    output reg  [`NF_SHELL_ENTRY_ROUTE_BITS-1:0] route,
    input  wire                                  forget,  // empties both copies, as a reset does
    output reg                                   wiping,
    input  wire                                  write,
    input  wire                                  write_bank,
    input  wire [1:0]                            write_way,
    input  wire [15:0]                           write_bucket,
    input  wire [`NF_SHELL_ENTRY_BITS-1:0]       write_entry
);
    localparam WAYS = `NF_SHELL_PATH_WAYS, BUCKET = $clog2(PATHS / WAYS), RESULT = `NF_SHELL_ENTRY_ROUTE_BITS + 2;

    reg [31:0] hashed_key, fetched_key, read_key;
    reg [WAYS-1:0] hits;
    reg [WAYS*RESULT-1:0] results;
    reg [RESULT-1:0] chosen;
    reg [BUCKET:0] wipe_address;
    reg fetched_stale, stale;  // read while the table was being emptied
    integer i;

    wire unused = &write_bucket;

    genvar way, place;
    generate
        for (way = 0; way < WAYS; way = way + 1) begin : ways
            localparam [31:0] SEED = way == 0 ? `NF_SHELL_PATH_SEED_0 : way == 1 ? `NF_SHELL_PATH_SEED_1
                                   : way == 2 ? `NF_SHELL_PATH_SEED_2 : `NF_SHELL_PATH_SEED_3;
            localparam [63:0] TWICE = SEED * 64'h1_0000_0001;

            reg [BUCKET-1:0] bucket;
            wire [BUCKET-1:0] hash;
            wire [`NF_SHELL_ENTRY_BITS-1:0] entry;

            for (place = 0; place < BUCKET; place = place + 1) begin : parity
                assign hash[place] = ^(key & TWICE[63-place -: 32]);
            end

            nf_ram #(.BITS(`NF_SHELL_ENTRY_BITS), .DEPTH(2 << BUCKET), .FORWARD(0)) ram (
                .clk(clk), .write(wiping || (write && write_way == way)),
                .write_address(wiping ? wipe_address : {write_bank, write_bucket[BUCKET-1:0]}),
                .write_data({write_entry[`NF_SHELL_ENTRY_VALID] && !wiping, write_entry[`NF_SHELL_ENTRY_VALID_LOW-1:0]}),
                .read(advance), .read_address({bank, bucket}), .advance(advance), .read_data(entry)
            );

            always @(posedge clk) if (advance) begin
                bucket <= hash;
                hits[way] <= !stale && entry[`NF_SHELL_ENTRY_VALID] && entry[`NF_SHELL_ENTRY_KEY] == read_key;
                results[way*RESULT +: RESULT] <= {
                    entry[`NF_SHELL_ENTRY_HELD], entry[`NF_SHELL_ENTRY_REVERSE], entry[`NF_SHELL_ENTRY_ROUTE]
                };
            end
        end
    endgenerate

    always @* begin
        chosen = 0;
        for (i = 0; i < WAYS; i = i + 1)
            if (hits[i]) chosen = chosen | results[i*RESULT +: RESULT];
    end

    always @(posedge clk) if (advance) begin
        {hashed_key, fetched_key, read_key} <= {key, hashed_key, fetched_key};
        {fetched_stale, stale} <= {wiping, fetched_stale};
        {found, held, reverse, route} <= {|hits, chosen};
    end

    always @(posedge clk) begin
        if (wiping) {wiping, wipe_address} <= {!(&wipe_address), wipe_address + 1'b1};
        if (rst || forget) {wiping, wipe_address} <= 1 << BUCKET + 1;
    end
endmodule

`default_nettype wire
