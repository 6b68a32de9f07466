// Undoes one layer of +, %41 and %u0041. Broken escapes stay.
//
// Bytes shift through a window as long as the longest escape. No escape has a % within it, so none overlap. Its value
// takes the place of its last digit, and its other bytes leave as gaps.
`default_nettype none

module nf_url_decoder (
    input wire clk,
    input wire rst,
    input wire s_valid,
    input wire [7:0] s_byte,
    input wire s_end,  // after the last byte. The next text must wait for m_end
    output reg m_valid,
    output reg [7:0] m_byte,
    output reg m_end
);
    // Index 0 is the newest. The kinds are of the bytes as they came.
    reg [47:0] window;
    reg [5:0] present, percent;
    reg [4:0] u;
    reg [3:0] zero;
    reg [1:0] hex;
    reg [6:0] ending;
    reg flushing;

    function [3:0] digit(input is_letter, input [3:0] low);
        digit = is_letter ? {1'b1, low[2] | &low[1:0], low[1] ^ low[0], !low[0]} : low;
    endfunction

    localparam [15:0] FIGURES = 16'h03ff, LETTERS = 16'h007e;  // by a character's low four bits
    wire is_hex = s_byte[7:4] == 4'h3 && FIGURES[s_byte[3:0]] ||
                  (s_byte[7:4] == 4'h4 || s_byte[7:4] == 4'h6) && LETTERS[s_byte[3:0]];

    wire wide = percent[5] && u[4] && &zero[3:2] && &hex;
    wire escape = wide || percent[2] && &hex;
    wire shifts = s_valid || flushing;

    always @(posedge clk) begin
        if (shifts) begin
            window <= {window[39:0], s_byte == "+" ? " " : s_byte};
            if (escape) window[15:8] <= {digit(window[14], window[11:8]), digit(window[6], window[3:0])};
            present <= {present[4:0] & ~{wide, wide, escape, escape, 1'b0}, s_valid};
            percent <= {percent[4:0], s_valid && s_byte == "%"};
            u <= {u[3:0], (s_byte | 8'h20) == "u"};
            zero <= {zero[2:0], s_byte == "0"};
            hex <= {hex[0], s_valid && is_hex};
        end
        {m_valid, m_byte} <= {shifts && present[5] && !wide, window[47:40]};
        {m_end, ending} <= {ending, s_end};
        flushing <= s_end || flushing && !ending[5];
        if (rst) {present, percent, ending, flushing} <= 0;
    end
endmodule

`default_nettype wire
