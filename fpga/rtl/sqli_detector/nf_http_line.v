// Finds the URL in a request's first line, by the rules of nodes/dpdk/blocks/payload/http.c.
//
// The URL is all that follows the method, less a last word that is the version or a cut-off start of it. A line with
// no whole version counts only if its method is a common one and its URL begins as URLs do.
`default_nettype none
`include "nf_text.vh"

module nf_http_line (
    input wire clk,
    input wire rst,
    input wire start,
    input wire [`NF_TEXT_BITS-1:0] text,
    output wire awaits_space,

    output reg done,  // the rest holds from this pulse until the next start
    output reg found,
    output reg cut,  // the text ends within the URL
    output reg [13:0] url_from,
    output reg [13:0] url_to,
    output reg [13:0] next  // where the headers begin
);
    localparam [2:0] IDLE = 3'd0, LEAD = 3'd1, METHOD = 3'd2, GAP = 3'd3, WORDS = 3'd4, JUDGE = 3'd5;
    localparam [4:0] LONGEST_METHOD = 5'd24;

    reg [2:0] state;
    wire blank = text[`NF_TEXT_BLANK], newline = text[`NF_TEXT_NEWLINE], over = text[`NF_TEXT_OVER];
    wire [7:0] lower = text[`NF_TEXT_LOWER];
    wire [13:0] at = text[`NF_TEXT_AT];

    wire [6:0] methods;
    wire [1:0] schemes;
    wire [8:0] unused_begun;
    wire leads = state == LEAD, gaps = state == GAP;
    nf_keyword #(3, "get") get (clk, start, text, leads, unused_begun[0], methods[0]);
    nf_keyword #(4, "post") post (clk, start, text, leads, unused_begun[1], methods[1]);
    nf_keyword #(4, "head") head (clk, start, text, leads, unused_begun[2], methods[2]);
    nf_keyword #(3, "put") put (clk, start, text, leads, unused_begun[3], methods[3]);
    nf_keyword #(6, "delete") erase (clk, start, text, leads, unused_begun[4], methods[4]);
    nf_keyword #(5, "patch") patch (clk, start, text, leads, unused_begun[5], methods[5]);
    nf_keyword #(7, "options") options (clk, start, text, leads, unused_begun[6], methods[6]);
    nf_keyword #(7, "http://") http (clk, start, text, gaps, unused_begun[7], schemes[0]);
    nf_keyword #(8, "https://") https (clk, start, text, gaps, unused_begun[8], schemes[1]);

    reg [4:0] method_length;
    reg common, rooted, whole;

    // Of the latest word. It has more than n bytes if longer[n].
    reg [8:0] longer;
    reg in_word, like_version;
    reg [13:0] word_to, earlier_to;

    wire parts = blank || newline || over;
    wire fits_version = longer[4] || (longer[3] ? lower == "/" : longer[2] ? lower == "p" : lower == "t");
    wire has_version = like_version && longer[7] && !longer[8];
    wire sheds_word = has_version || like_version && !longer[8] && !whole;

    assign awaits_space = state == WORDS && in_word && longer[8];

    always @(posedge clk) begin
        done <= 1'b0;
        if (|schemes) rooted <= 1'b1;
        if (text[`NF_TEXT_VALID])
            case (state)
                LEAD: begin
                    method_length <= 5'd1;
                    if (text[`NF_TEXT_NAMING]) state <= METHOD;
                    else if (!newline && !text[`NF_TEXT_RETURN]) {state, done} <= {IDLE, 1'b1};
                end
                METHOD: begin
                    {method_length, common} <= {method_length + 5'd1, |methods};
                    if (blank) state <= GAP;
                    else if (!text[`NF_TEXT_NAMING] || method_length == LONGEST_METHOD) {state, done} <= {IDLE, 1'b1};
                end
                GAP: begin
                    {url_from, rooted} <= {at, lower == "/"};
                    {in_word, longer, like_version} <= {1'b1, 9'd1, 1'b0};
                    if (newline || over) {state, done} <= {IDLE, 1'b1};
                    else if (!blank) state <= WORDS;
                end
                WORDS: begin
                    in_word <= !parts;
                    if (in_word) word_to <= at;
                    if (!parts && in_word) {longer, like_version} <= {longer[7:0], 1'b1, like_version && fits_version};
                    if (!parts && !in_word) {longer, like_version, earlier_to} <= {9'd1, lower == "h", word_to};
                    {whole, cut, next} <= {newline, over && in_word, at + {13'd0, newline}};
                    if (newline || over) state <= JUDGE;
                end
                default: ;
            endcase
        if (state == JUDGE) begin
            {state, done, found} <= {IDLE, 1'b1, has_version || common && rooted};
            url_to <= sheds_word ? earlier_to : word_to;
            cut <= cut && !sheds_word;
        end
        if (start) {state, done, found} <= {LEAD, 2'b00};
        if (rst) {state, done} <= {IDLE, 1'b0};
    end
endmodule

`default_nettype wire
