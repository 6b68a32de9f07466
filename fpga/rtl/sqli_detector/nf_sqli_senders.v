// Whether a TCP segment acknowledges the last byte that went to its source, which one with a forged source cannot.
// A signal's suffix is its cycle, from the parser's early key. The header comes in cycle 2.
//
// Each chain has rows of its own. A row holds its end in full: a sender who knew one digest could make up another.
`default_nettype none
`include "nf_header.vh"

module nf_sqli_senders #(
    parameter SLOT = 6,  // each of these is a number of bits
    parameter ROW = 8
) (
    input wire clk,
    input wire [`NF_HDR_KEY] key_0,
    input wire [`NF_USER_BITS-1:0] user_0,
    input wire valid_2,
    input wire [`NF_HDR_BITS-1:0] header_2,
    input wire [`NF_USER_BITS-1:0] user_2,
    output wire proven_4
);
    function [ROW-1:0] row(input [31:0] address, input [15:0] port);
        reg [47:0] bits;
        integer i;
        begin
            {bits, row} = {address, port, {ROW{1'b0}}};
            for (i = 0; i < 48; i = i + 1) row[i%ROW] = row[i%ROW] ^ bits[i];
        end
    endfunction

    // An end is the way that packets go to it, its address, and its port less a bit that the row gives. It is never 0.
    localparam END = 2 + 32 + 15;
    wire reverse_2 = user_2[`NF_USER_REVERSE];
    wire [15:0] src_port_2 = header_2[`NF_HDR_SRC_PORT], dst_port_2 = header_2[`NF_HDR_DST_PORT];
    wire [7:0] flags_2 = header_2[`NF_HDR_TCP_FLAGS];

    reg [SLOT+ROW-1:0] asked_1, written_3, written_4;
    reg [END+31:0] claim_3, entry_4;
    reg [END-1:0] receiver_3;
    reg [31:0] seq_3;
    reg [13:0] length_3;
    reg tcp_3, syn_3, speaks_3, writes_4;
    reg [2:0] same_4;
    wire [END+31:0] entry_3;

    nf_ram #(.BITS(END + 32), .DEPTH(1 << SLOT + ROW), .FORWARD(0)) ends (
        .clk(clk), .write(writes_4), .write_address(written_4), .write_data(entry_4),
        .read(1'b1), .read_address(asked_1), .advance(1'b1), .read_data(entry_3)
    );

    always @(posedge clk) begin
        asked_1 <= {
            user_0[`NF_USER_SLOT_LOW+:SLOT],
            user_0[`NF_USER_REVERSE] ? row(key_0[`NF_HDR_KEY_DST], key_0[`NF_HDR_KEY_DST_PORT]) :
                                       row(key_0[`NF_HDR_KEY_SRC], key_0[`NF_HDR_KEY_SRC_PORT])
        };

        claim_3 <= {!reverse_2, reverse_2, header_2[`NF_HDR_SRC], src_port_2[15:1], header_2[`NF_HDR_TCP_ACK]};
        receiver_3 <= {reverse_2, !reverse_2, header_2[`NF_HDR_DST], dst_port_2[15:1]};
        written_3 <= {user_2[`NF_USER_SLOT_LOW+:SLOT], row(header_2[`NF_HDR_DST], dst_port_2)};
        {tcp_3, syn_3, seq_3} <= {header_2[`NF_HDR_TCP], flags_2[1], header_2[`NF_HDR_TCP_SEQ]};
        length_3 <= header_2[`NF_HDR_END] - {6'd0, header_2[`NF_HDR_PAYLOAD]};
        // A reset bears the number that its receiver chose.
        speaks_3 <= valid_2 && header_2[`NF_HDR_TCP] && !flags_2[2];

        writes_4 <= speaks_3 && (syn_3 || length_3 != 14'd0);
        {written_4, entry_4} <= {written_3, receiver_3, seq_3 + {18'd0, length_3} + {31'd0, syn_3}};
        same_4 <= {tcp_3 && entry_3[80:64] == claim_3[80:64], entry_3[63:32] == claim_3[63:32], entry_3[31:0] == claim_3[31:0]};
    end
    assign proven_4 = &same_4;

    wire unused = &{1'b0, key_0, user_0, header_2, user_2, src_port_2, flags_2};
endmodule

`default_nettype wire
