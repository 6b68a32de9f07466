// The rules, a row of them in each cycle. The first that fits, since the row that began the list, decides.
//
// The key comes a cycle after its row, and the outcome five cycles after the row.
`default_nettype none
`include "nf_header.vh"
`include "nf_firewall.vh"

module nf_firewall_rules #(
    parameter ROW_BITS = 9,
    parameter LANES = `NF_FIREWALL_LANES,
    parameter RULE = `NF_FIREWALL_RULE_BITS
) (
    input  wire                     clk,
    input  wire                     write,
    input  wire [ROW_BITS-1:0]      write_row,
    input  wire [$clog2(LANES)-1:0] write_lane,
    input  wire [RULE-1:0]          write_rule,

    input  wire [ROW_BITS-1:0]      row,
    input  wire                     row_first,
    input  wire [`NF_HDR_KEY]       key,
    output reg                      matched,
    output reg                      allowed
);
    // By byte: whether the address is in the prefix.
    function [3:0] inside_of(input [31:0] address, input [31:0] prefix, input [5:0] length);
        reg [31:0] wrong;
        begin
            wrong = (address ^ prefix) & ~(32'hffffffff >> length);
            inside_of = ~{|wrong[31:24], |wrong[23:16], |wrong[15:8], |wrong[7:0]};
        end
    endfunction

    reg [`NF_HDR_KEY] asked;
    reg [3:0] firsts;
    reg [LANES-1:0] writes, fits, allows;
    reg [ROW_BITS-1:0] written_row;
    reg [RULE-1:0] written;

    wire [15:0] src_port = asked[`NF_HDR_KEY_SRC_PORT], dst_port = asked[`NF_HDR_KEY_DST_PORT];

    genvar l;
    generate
        for (l = 0; l < LANES; l = l + 1) begin : lane
            wire [RULE-1:0] rule;
            reg [12:0] terms;
            reg allow;

            nf_ram #(.BITS(RULE), .DEPTH(1 << ROW_BITS), .FORWARD(0)) ram (
                .clk(clk), .write(writes[l]), .write_address(written_row), .write_data(written),
                .read(1'b1), .read_address(row), .advance(1'b1), .read_data(rule)
            );

            always @(posedge clk) begin
                writes[l] <= write && write_lane == l;
                terms <= {
                    inside_of(asked[`NF_HDR_KEY_SRC], rule[`NF_FIREWALL_RULE_SRC], rule[`NF_FIREWALL_RULE_SRC_LENGTH]),
                    inside_of(asked[`NF_HDR_KEY_DST], rule[`NF_FIREWALL_RULE_DST], rule[`NF_FIREWALL_RULE_DST_LENGTH]),
                    src_port >= rule[`NF_FIREWALL_RULE_SRC_PORT_LEAST],
                    src_port <= rule[`NF_FIREWALL_RULE_SRC_PORT_MOST],
                    dst_port >= rule[`NF_FIREWALL_RULE_DST_PORT_LEAST],
                    dst_port <= rule[`NF_FIREWALL_RULE_DST_PORT_MOST],
                    rule[`NF_FIREWALL_RULE_ANY_PROTO] || asked[`NF_HDR_KEY_PROTO] == rule[`NF_FIREWALL_RULE_PROTO]
                };
                allow <= rule[`NF_FIREWALL_RULE_ALLOW];
                {fits[l], allows[l]} <= {&terms, allow};
            end
        end
    endgenerate

    reg row_allows;
    integer i;
    always @* begin
        row_allows = 1'b0;
        for (i = LANES - 1; i >= 0; i = i - 1) if (fits[i]) row_allows = allows[i];
    end

    always @(posedge clk) begin
        {written_row, written, asked} <= {write_row, write_rule, key};
        firsts <= {firsts[2:0], row_first};
        if (firsts[3] || !matched) {matched, allowed} <= {|fits, row_allows};
    end
endmodule

`default_nettype wire
