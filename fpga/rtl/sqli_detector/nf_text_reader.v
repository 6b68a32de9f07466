// Holds one frame, and reads any span of it at a byte a cycle, from seven cycles after `seek`. See nf_text.vh.
//
// While its listener waits only for the end of a word, or for a line that may matter, it passes over eight bytes a
// cycle. A line may matter if it begins with C, T, a space or a control character.
`default_nettype none
`include "nf_text.vh"

module nf_text_reader #(
    parameter WIDTH = 512
) (
    input wire clk,
    input wire rst,

    input wire write,
    input wire [13-$clog2(WIDTH/8):0] write_beat,
    input wire [WIDTH-1:0] write_data,

    input wire seek,  // it ends any earlier span
    input wire [13:0] from,
    input wire [13:0] to,

    input wire awaits_line,
    input wire awaits_space,  // or a control character
    output reg [`NF_TEXT_BITS-1:0] text
);
    localparam WORD_SHIFT = $clog2(WIDTH / 64);
    localparam [31:0] LETTERS = 32'h07fffffe;  // by a character's low five bits

    function is_space(input [7:0] value);
        is_space = value[7:5] == 3'd0 || value == " ";
    endfunction

    function may_matter(input [7:0] first);
        may_matter = is_space(first) || (first | 8'h20) == "c" || (first | 8'h20) == "t";
    endfunction

    // ---- Stages 0 to 4: words of eight bytes. A signal's suffix is its stage ----

    reg [10:0] index_0, index_1, index_2, index_3, index_4;
    reg [5:0] live;
    reg [13:0] limit;
    reg [63:0] word_3, word_4;
    reg [2:0] place;
    reg closing_4, newline_4, line_4, space_4, seeks_line, seeks_space;
    wire [WIDTH-1:0] beat_2;

    wire skips = seeks_line && !line_4 || seeks_space && !space_4;
    wire advance = !live[4] || &place || skips;

    nf_ram #(.BITS(WIDTH), .DEPTH(2048 >> WORD_SHIFT), .FORWARD(0)) frame (
        .clk(clk), .write(write), .write_address(write_beat), .write_data(write_data),
        .read(advance), .read_address(index_0[10:WORD_SHIFT]), .advance(advance), .read_data(beat_2)
    );

    wire [31:0] word_in_beat_2 = {21'd0, index_2} % (WIDTH / 64);
    wire closing_3 = index_3 == limit[13:3];
    wire [71:0] with_next_3 = {" ", word_3};  // the next word is not here yet, so its line may matter
    reg newline_3, line_3, space_3;
    integer i;
    always @* begin
        {newline_3, line_3, space_3} = {3{closing_3}};
        for (i = 0; i < 8; i = i + 1) begin
            newline_3 = newline_3 || word_3[8*i+:8] == "\n";
            line_3 = line_3 || word_3[8*i+:8] == "\n" && may_matter(with_next_3[8*i+8+:8]);
            space_3 = space_3 || is_space(word_3[8*i+:8]);
        end
    end

    // ---- Stages 5 and 6: bytes ----

    reg [7:0] byte_5;
    reg [13:0] at_5;
    reg over_5;
    wire [7:0] lower_5 = byte_5 | 8'h20;
    wire letter_5 = lower_5[7:5] == 3'b011 && LETTERS[lower_5[4:0]];

    always @(posedge clk) begin
        if (advance) begin
            {index_4, index_3, index_2, index_1, index_0} <= {index_3, index_2, index_1, index_0, index_0 + 11'd1};
            {word_4, word_3} <= {word_3, beat_2[64*word_in_beat_2+:64]};
            {closing_4, newline_4, line_4, space_4} <= {closing_3, newline_3, line_3, space_3};
            live[4:1] <= live[3:0];
        end
        if (live[4]) place <= skips ? 3'd0 : place + 3'd1;

        live[5] <= live[4] && !skips;
        {byte_5, at_5, over_5} <= {word_4[8*place+:8], index_4, place, closing_4 && place == limit[2:0]};

        text[`NF_TEXT_BYTE] <= byte_5;
        text[`NF_TEXT_LOWER] <= over_5 ? 8'd0 : letter_5 ? lower_5 : byte_5;
        text[`NF_TEXT_AT] <= at_5;
        text[`NF_TEXT_VALID] <= live[5] && !seek;
        text[`NF_TEXT_OVER] <= over_5;
        text[`NF_TEXT_NEWLINE] <= !over_5 && byte_5 == "\n";
        text[`NF_TEXT_RETURN] <= !over_5 && byte_5 == 8'h0d;
        text[`NF_TEXT_BLANK] <= !over_5 && (byte_5 == " " || byte_5 == "\t" || byte_5 == 8'h0d);
        text[`NF_TEXT_NAMING] <= !over_5 && (letter_5 || byte_5 == "-" || byte_5 == "_");

        // What the listener waits for may be on its way to it already.
        seeks_line <= awaits_line && (seeks_line ? !line_4 : !newline_4 && byte_5 != "\n" && !text[`NF_TEXT_NEWLINE]);
        seeks_space <= awaits_space && !space_4 && !is_space(byte_5) && !is_space(text[`NF_TEXT_BYTE]);

        if (live[5] && over_5) live <= 6'd0;
        if (seek) {live, index_0, place, limit} <= {6'd1, from, to};
        if (rst) live <= 6'd0;
    end
endmodule

`default_nettype wire
