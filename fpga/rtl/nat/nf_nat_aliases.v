// Leads from a reply's key to its flow's inside endpoint, six cycles later. A signal's suffix is its stage.
//
// Only the host writes here, so it is a cuckoo table: an alias has one possible row in each way, and the host moves
// aliases between those to make room. There are half as many places again as flows.
`default_nettype none
`include "nf_nat.vh"

module nf_nat_aliases #(
    parameter KEY_BITS = 110,  // with the slot
    parameter DEPTH = 4096,
    parameter WAYS = `NF_NAT_ALIAS_WAYS,
    parameter ROW_BITS = $clog2(DEPTH) - 1
) (
    input wire clk,
    input wire rst,
    output wire ready,
    input wire [159:0] seed,

    input wire s_valid,
    input wire [KEY_BITS-1:0] s_key,
    output reg m_found,  // this and the endpoint mean nothing without an s_valid
    output reg [`NF_NAT_ENDPOINT_BITS-1:0] m_endpoint,

    // The host's key is hashed in a cycle that has no s_valid.
    input wire [KEY_BITS-1:0] host_key,
    input wire locate,
    output wire wants_gap,
    output reg located,
    output reg [WAYS*ROW_BITS-1:0] rows,

    input wire write,
    input wire [1:0] write_way,
    input wire [ROW_BITS-1:0] write_row,
    input wire write_used,
    input wire [`NF_NAT_ENDPOINT_BITS-1:0] write_endpoint
);
    localparam ENDPOINT = `NF_NAT_ENDPOINT_BITS;

    reg [KEY_BITS-1:0] key_1;
    reg [3:1] valid, hosts;
    reg locating;
    wire [KEY_BITS-1:0] key_5;
    wire [WAYS*ROW_BITS-1:0] rows_3;
    assign wants_gap = locating && s_valid;

    always @(posedge clk) begin
        key_1 <= s_valid ? s_key : host_key;
        valid <= {valid[2:1], s_valid};
        locating <= locate || wants_gap;
        {located, hosts} <= {hosts, locating && !s_valid};
        if (hosts[3]) rows <= rows_3;
        if (rst) {locating, located, hosts} <= 5'd0;
    end

    nf_table_hash #(.KEY_BITS(KEY_BITS), .ROW_BITS(ROW_BITS), .WAYS(WAYS)) hash (
        .clk(clk), .seed(seed), .valid(valid[1] || hosts[1]), .key(key_1), .fixed(1'b0), .fixed_row({ROW_BITS{1'b0}}),
        .rows(rows_3)
    );
    nf_delay #(.BITS(KEY_BITS), .CYCLES(4)) key_to_5 (.clk(clk), .in(key_1), .out(key_5));

    // After a reset, a row of every way is emptied in each cycle.
    reg [ROW_BITS:0] cleared;
    reg [WAYS-1:0] writing;
    reg [ROW_BITS-1:0] written_row;
    reg [KEY_BITS+ENDPOINT:0] written;
    assign ready = cleared[ROW_BITS];
    always @(posedge clk) begin
        cleared <= rst ? {(ROW_BITS + 1) {1'b0}} : ready ? cleared : cleared + 1'b1;
        writing <= ready ? {{(WAYS - 1) {1'b0}}, write} << write_way : {WAYS{1'b1}};
        written_row <= ready ? write_row : cleared[ROW_BITS-1:0];
        written <= {ready && write_used, host_key, write_endpoint};
    end

    reg [WAYS-1:0] matches_6;
    reg [WAYS*ENDPOINT-1:0] endpoints_6;

    genvar w;
    generate
        for (w = 0; w < WAYS; w = w + 1) begin : way
            wire [ROW_BITS-1:0] row_3 = rows_3[w*ROW_BITS+:ROW_BITS];
            wire used;
            wire [KEY_BITS-1:0] key;
            wire [ENDPOINT-1:0] endpoint;
            nf_ram #(.BITS(1 + KEY_BITS + ENDPOINT), .DEPTH(1 << ROW_BITS), .FORWARD(0)) ram (
                .clk(clk), .write(writing[w]), .write_address(written_row), .write_data(written),
                .read(valid[3]), .read_address(row_3), .advance(1'b1), .read_data({used, key, endpoint})
            );

            // A place that is being written reads as rubbish. An alias that moves is in its other place meanwhile.
            reg torn_4, torn_5;
            always @(posedge clk) begin
                {torn_5, torn_4} <= {torn_4, writing[w] && written_row == row_3};
                matches_6[w] <= used && !torn_5 && key == key_5;
                endpoints_6[w*ENDPOINT+:ENDPOINT] <= endpoint;
            end
        end
    endgenerate

    integer i;
    always @* begin
        m_found = |matches_6;
        m_endpoint = {ENDPOINT{1'b0}};
        for (i = 0; i < WAYS; i = i + 1)
            m_endpoint = m_endpoint | endpoints_6[i*ENDPOINT+:ENDPOINT] & {ENDPOINT{matches_6[i]}};
    end
endmodule

`default_nettype wire
