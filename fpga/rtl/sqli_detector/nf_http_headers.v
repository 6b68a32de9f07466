// Finds where a request's headers end, and what they say of its body, by the rules of nodes/dpdk/blocks/payload/http.c.
`default_nettype none
`include "nf_text.vh"

module nf_http_headers (
    input wire clk,
    input wire rst,
    input wire start,
    input wire [`NF_TEXT_BITS-1:0] text,
    output wire awaits_line,

    output reg done,  // the rest holds from this pulse until the next start
    output reg ended,  // the text has the empty line
    output reg has_form,
    output reg has_body,
    output reg [13:0] body
);
    // LINE, TYPE and SIZE are the blanks before a name, a media type and a length. ZERO is those after a length of 0.
    localparam [2:0] IDLE = 3'd0, LINE = 3'd1, NAME = 3'd2, TYPE = 3'd3, SIZE = 3'd4, ZERO = 3'd5, REST = 3'd6;

    reg [2:0] state;
    wire blank = text[`NF_TEXT_BLANK], newline = text[`NF_TEXT_NEWLINE];
    wire colon = text[`NF_TEXT_BYTE] == ":", zero = text[`NF_TEXT_BYTE] == "0";

    wire [3:0] begun;
    wire is_type, is_length, is_encoding, is_form;
    wire names = state == LINE, types = state == TYPE;
    nf_keyword #(12, "content-type") content_type (clk, start, text, names, begun[0], is_type);
    nf_keyword #(14, "content-length") content_length (clk, start, text, names, begun[1], is_length);
    nf_keyword #(17, "transfer-encoding") encoding (clk, start, text, names, begun[2], is_encoding);
    nf_keyword #(33, "application/x-www-form-urlencoded") form (clk, start, text, types, begun[3], is_form);

    reg dull;
    assign awaits_line = state == REST;

    always @(posedge clk) begin
        done <= 1'b0;
        dull <= state == NAME && begun == 4'd0 && !newline;
        if (is_form && state != IDLE) has_form <= 1'b1;
        if (text[`NF_TEXT_VALID] && state != IDLE) begin
            case (state)
                LINE, TYPE: if (!blank) state <= NAME;
                NAME: begin
                    if (dull) state <= REST;
                    if (colon && is_type) state <= TYPE;
                    if (colon && (is_length || is_encoding)) state <= SIZE;
                end
                SIZE: if (!blank) {state, has_body} <= zero ? {ZERO, has_body} : {REST, 1'b1};
                ZERO: if (!blank && !newline) {state, has_body} <= {REST, 1'b1};
                default: ;
            endcase
            {ended, body} <= {newline, text[`NF_TEXT_AT] + 14'd1};
            if (newline) state <= LINE;
            if (newline && state == LINE || text[`NF_TEXT_OVER]) {state, done} <= {IDLE, 1'b1};
        end
        if (start) {state, done, has_form, has_body} <= {LINE, 3'b000};
        if (rst) {state, done} <= {IDLE, 1'b0};
    end
endmodule

`default_nettype wire
