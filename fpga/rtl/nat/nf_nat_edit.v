// Does the half of a rewrite that needs no binding, while the tables are searched: it takes the old endpoint out of
// each checksum (RFC 1624). The edit comes two cycles after the header.
`default_nettype none
`include "nf_nat_note.vh"

module nf_nat_edit (
    input wire clk,
    input wire [`NF_HDR_BITS-1:0] header,
    input wire reverse,
    output reg [`NF_EDIT_BITS-1:0] edit
);
    function [17:0] total(input [15:0] a, input [15:0] b, input [15:0] c, input [15:0] d);
        total = {2'b00, a} + {2'b00, b} + {2'b00, c} + {2'b00, d};
    endfunction

    wire error = header[`NF_HDR_ICMP_ERROR];
    // Only TCP (6), UDP (17) and ICMP (1) have flows, and one bit tells each of the first two.
    wire [7:0] protocol = header[`NF_HDR_KEY_PROTO];
    wire tcp = protocol[1], udp = protocol[4];
    wire [7:0] l4 = header[`NF_HDR_L4], flow_l4 = error ? header[`NF_HDR_QUOTE_L4] : l4;
    wire [15:0] flow_checksum = error ? header[`NF_HDR_QUOTE_L4_CHECKSUM] : header[`NF_HDR_L4_CHECKSUM];

    // UDP's zero means that there is no checksum, and a quote may stop short of TCP's.
    wire has_flow_sum = udp ? flow_checksum != 16'd0 : !(tcp && error) || header[`NF_HDR_QUOTES_TCP_CHECKSUM];

    // An error may come from a router, whose address is not the flow's.
    wire [31:0] own = reverse ? header[`NF_HDR_DST] : header[`NF_HDR_SRC];
    wire [31:0] address = header[`NF_HDR_KEY_SRC];
    wire [15:0] port = header[`NF_HDR_KEY_SRC_PORT];

    reg [`NF_EDIT_BITS-1:0] plain_1;
    reg [31:0] address_1, pseudo_1;
    reg [15:0] port_1, flow_checksum_1, error_checksum_1;
    always @(posedge clk) begin
        plain_1 <= {`NF_EDIT_BITS{1'b0}};
        plain_1[`NF_EDIT_IP_SUM] <= total(~header[`NF_HDR_IP_CHECKSUM], ~own[31:16], ~own[15:0], 16'd0);
        plain_1[`NF_EDIT_QUOTE_IP_SUM] <=
            total(~header[`NF_HDR_QUOTE_IP_CHECKSUM], ~address[31:16], ~address[15:0], 16'd0);
        plain_1[`NF_EDIT_L4] <= l4[7:2];
        plain_1[`NF_EDIT_FLOW_L4] <= flow_l4[7:2];
        plain_1[`NF_EDIT_TCP] <= tcp;
        plain_1[`NF_EDIT_ICMP] <= !tcp && !udp;
        plain_1[`NF_EDIT_TAGGED] <= header[`NF_HDR_TAGGED];
        plain_1[`NF_EDIT_ERROR] <= error;
        plain_1[`NF_EDIT_HAS_FLOW_SUM] <= has_flow_sum;
        // An echo reply may be all zeros, and then only the other form of zero is right.
        plain_1[`NF_EDIT_NEVER_ZERO] <= udp || header[`NF_HDR_PLAIN_ECHO_REPLY];
        {address_1, port_1, flow_checksum_1} <= {address, port, flow_checksum};
        error_checksum_1 <= header[`NF_HDR_L4_CHECKSUM];
        pseudo_1 <= tcp || udp ? ~address : 32'd0;
    end

    // In a quote, a checksum's change cancels that of the fields beside it. What is left for the error's own checksum
    // is the opposite of the pseudo-header's change, or the port's if the quote has no checksum to make up for it.
    wire [31:0] uncancelled_1 =
        !plain_1[`NF_EDIT_HAS_FLOW_SUM] ? {16'd0, ~port_1} : plain_1[`NF_EDIT_ICMP] ? 32'd0 : address_1;
    always @(posedge clk) begin
        edit <= plain_1;
        edit[`NF_EDIT_FLOW_SUM] <= total(~flow_checksum_1, pseudo_1[31:16], pseudo_1[15:0], ~port_1);
        // All ones add nothing, but keep a sum of zeros from giving the checksum that no sender would.
        edit[`NF_EDIT_ERROR_SUM] <= total(~error_checksum_1, uncancelled_1[31:16], uncancelled_1[15:0], 16'hffff);
    end

    wire unused = &{1'b0, header, protocol, l4[1:0], flow_l4[1:0]};
endmodule

`default_nettype wire
