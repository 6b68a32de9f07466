// Tells whether the bytes since `first` spell a word, in either case.
`default_nettype none
`include "nf_text.vh"

module nf_keyword #(
    parameter LENGTH = 3,
    parameter [8*LENGTH-1:0] WORD = "get"  // in lower case
) (
    input wire clk,
    input wire clear,
    input wire [`NF_TEXT_BITS-1:0] text,
    input wire first,  // this byte may be its first
    output wire begun,  // the bytes before this one are the word, or its start
    output wire spelt   // they are the word
);
    reg [LENGTH-1:0] reached;
    wire [LENGTH-1:0] due = {reached[LENGTH-2:0], first};

    integer i;
    always @(posedge clk)
        if (clear) reached <= 0;
        else if (text[`NF_TEXT_VALID])
            for (i = 0; i < LENGTH; i = i + 1) reached[i] <= due[i] && text[`NF_TEXT_LOWER] == WORD[8*(LENGTH-1-i)+:8];

    assign {begun, spelt} = {|reached, reached[LENGTH-1]};

    wire unused = &text;
endmodule

`default_nettype wire
