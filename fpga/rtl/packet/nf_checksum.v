// Checks the Internet checksum (RFC 1071) over a range of a frame's bytes, as its beats go by.
// `right` covers a beat, and those before it in its frame, four cycles later.
`default_nettype none

module nf_checksum #(
    parameter WIDTH = 512
) (
    input wire clk,
    input wire valid,
    input wire first,
    input wire [WIDTH-1:0] data,
    input wire [16:0] offset,  // of the beat's first byte, in two's complement. It and `from` are even
    input wire [15:0] from,
    input wire [15:0] to,  // the first byte that is left out
    output wire right
);
    localparam BYTES = WIDTH / 8;
    localparam BEAT_SHIFT = $clog2(BYTES);
    localparam QUADS = WIDTH / 64;
    localparam HALVES = (QUADS + 3) / 4;

    // The bytes of a beat that lie less than `distance` from its start.
    function [BYTES-1:0] nearer(input [17:0] distance);
        if (distance[17]) nearer = {BYTES{1'b0}};
        else if (|distance[16:BEAT_SHIFT]) nearer = {BYTES{1'b1}};
        else nearer = ~({BYTES{1'b1}} << distance[BEAT_SHIFT-1:0]);
    endfunction

    reg [3:1] valids, firsts;
    always @(posedge clk) begin
        valids <= {valids[2:1], valid};
        firsts <= {firsts[2:1], first};
    end

    // Stage 1: which bytes count.
    reg [WIDTH-1:0] data_1;
    reg [BYTES-1:0] counts_1;
    always @(posedge clk) begin
        data_1 <= data;
        counts_1 <= nearer({2'b00, to} - {offset[16], offset}) & ~nearer({2'b00, from} - {offset[16], offset});
    end

    // Stages 2 and 3: a tree that adds four numbers at a time. The sum does not depend on the order of bytes.
    wire [8*18-1:0] quads_2;
    wire [2*20-1:0] halves_3;

    function [17:0] word(input [15:0] bytes, input [1:0] counts);
        word = {2'b00, bytes & {{8{counts[1]}}, {8{counts[0]}}}};
    endfunction

    genvar i;
    generate
        for (i = 0; i < 8; i = i + 1) begin : quad
            if (i < QUADS) begin : present
                wire [63:0] bytes = data_1[64*i+:64];
                wire [7:0] counts = counts_1[8*i+:8];
                reg [17:0] sum;
                always @(posedge clk)
                    sum <= word(bytes[15:0], counts[1:0]) + word(bytes[31:16], counts[3:2]) +
                           word(bytes[47:32], counts[5:4]) + word(bytes[63:48], counts[7:6]);
                assign quads_2[18*i+:18] = sum;
            end else begin : absent
                assign quads_2[18*i+:18] = 18'd0;
            end
        end
        for (i = 0; i < 2; i = i + 1) begin : half
            wire [71:0] quads = quads_2[72*i+:72];
            reg [19:0] sum;
            always @(posedge clk)
                sum <= {2'b00, quads[17:0]} + {2'b00, quads[35:18]} + {2'b00, quads[53:36]} + {2'b00, quads[71:54]};
            assign halves_3[20*i+:20] = i < HALVES ? sum : 20'd0;
        end
    endgenerate

    // Stage 4: the total, with room for every carry of the longest frame.
    reg [28:0] total_4;
    always @(posedge clk)
        if (valids[3]) total_4 <= (firsts[3] ? 29'd0 : total_4) + {9'd0, halves_3[19:0]} + {9'd0, halves_3[39:20]};

    // Two numbers add up to all ones just when each is the other's complement, so the carries need no adder.
    assign right = total_4[15:0] == ~{3'b000, total_4[28:16]};
endmodule

`default_nettype wire
