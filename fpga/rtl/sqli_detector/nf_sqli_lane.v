// Judges one packet at a time, as nodes/dpdk/blocks/payload/validate_url.c does.
//
// For each request it reads the first line, scans the URL, and reads the headers while the engine catches up. A text
// that still has a % once it is decoded is scanned again, decoded twice. The lane does not wait for the engine's
// answers until the packet's end, and then the first hit counts. Nothing outside the core can hold it up.
`default_nettype none
`include "nf_regex.vh"
`include "nf_sqli_detector.vh"
`include "nf_text.vh"

module nf_sqli_lane #(
    parameter WIDTH = 512,
    parameter TILES = 36
) (
    input wire clk,
    input wire rst,

    input wire write_row,
    input wire write_symbol,
    input wire [2:0] write_bank,
    input wire [13:0] write_index,
    input wire [31:0] write_data,

    input wire fill,
    input wire [13-$clog2(WIDTH/8):0] fill_beat,
    input wire [WIDTH-1:0] fill_data,
    input wire [`NF_JOB_BITS-1:0] fill_job,
    input wire go,
    input wire [`NF_SQLI_DETECTOR_CHAIN_BITS-1:0] go_chain,
    output wire [`NF_SQLI_DETECTOR_BANKS-1:0] in_use,

    // It holds `alerting` until `alerted`. Meanwhile `quote` has it read the request's URL into `text`.
    output wire alerting,
    output wire [`NF_ALERT_BITS-1:0] alert,
    input wire quote,
    output wire [`NF_TEXT_BITS-1:0] text,
    input wire alerted,

    output reg done,
    output reg [1:0] finding
);
    localparam [2:0] IDLE = 3'd0, LINE = 3'd1, BEGIN = 3'd2, SCAN = 3'd3, HEADERS = 3'd4, CHOOSE = 3'd5, DRAIN = 3'd6,
                     ALERT = 3'd7;

    reg [2:0] state;
    reg [`NF_JOB_BITS-1:0] job;
    reg [`NF_SQLI_DETECTOR_CHAIN_BITS-1:0] chain;
    wire [2:0] bank = chain[`NF_SQLI_DETECTOR_CHAIN_BANK];

    // ---- Reading ----

    reg seek, starts_line, starts_headers;
    reg [13:0] from, to;
    wire awaits_line, awaits_space, line_done, is_request, cut, headers_done, ended, has_form, has_body;
    wire [13:0] url_from, url_to, first_header, body;

    nf_text_reader #(.WIDTH(WIDTH)) reader (
        .clk(clk), .rst(rst), .write(fill), .write_beat(fill_beat), .write_data(fill_data),
        .seek(seek), .from(from), .to(to), .awaits_line(awaits_line), .awaits_space(awaits_space), .text(text)
    );
    nf_http_line line (
        .clk(clk), .rst(rst), .start(starts_line), .text(text), .awaits_space(awaits_space),
        .done(line_done), .found(is_request), .cut(cut), .url_from(url_from), .url_to(url_to), .next(first_header)
    );
    nf_http_headers headers (
        .clk(clk), .rst(rst), .start(starts_headers), .text(text), .awaits_line(awaits_line),
        .done(headers_done), .ended(ended), .has_form(has_form), .has_body(has_body), .body(body)
    );

    // ---- Decoding and matching ----

    reg in_form, twice, begins, feeding, decoding, has_percent;
    reg raw_valid, raw_end, plain_valid, plain_end;
    reg [7:0] raw_byte, plain_byte;
    wire once_valid, once_end, twice_valid, twice_end, ready, matched, scanned;
    wire [7:0] once_byte, twice_byte;
    wire [`NF_GROUP_BITS-1:0] group;

    wire reads = feeding && text[`NF_TEXT_VALID];
    always @(posedge clk) begin
        {raw_valid, raw_byte} <= {reads && !text[`NF_TEXT_OVER], text[`NF_TEXT_BYTE]};
        raw_end <= reads && text[`NF_TEXT_OVER];
        {plain_valid, plain_byte, plain_end} <=
            twice ? {twice_valid, twice_byte, twice_end} : {once_valid, once_byte, once_end};
        feeding <= begins || feeding && !raw_end;
        decoding <= begins || decoding && !plain_end;
        has_percent <= !begins && (has_percent || once_valid && once_byte == "%");
        if (rst) {feeding, decoding} <= 2'b00;
    end

    nf_url_decoder first_layer (
        .clk(clk), .rst(rst), .s_valid(raw_valid), .s_byte(raw_byte), .s_end(raw_end),
        .m_valid(once_valid), .m_byte(once_byte), .m_end(once_end)
    );
    nf_url_decoder second_layer (
        .clk(clk), .rst(rst), .s_valid(twice && once_valid), .s_byte(once_byte), .s_end(twice && once_end),
        .m_valid(twice_valid), .m_byte(twice_byte), .m_end(twice_end)
    );
    nf_regex #(.TILES(TILES)) engine (
        .clk(clk), .rst(rst), .write_row(write_row), .write_symbol(write_symbol), .write_bank(write_bank),
        .write_index(write_index), .write_data(write_data), .bank(bank), .wanted(state == BEGIN), .ready(ready),
        .s_begin(begins), .s_valid(plain_valid), .s_byte(plain_byte), .s_end(plain_end),
        .m_hit(matched), .m_group(group), .m_end(scanned)
    );

    // The texts that are in the engine. Each takes over 16 cycles to enter, so this never fills.
    wire [28:0] oldest;
    wire scanning, unused_ready;
    wire [3:0] unused_count;
    nf_fifo #(.BITS(29), .DEPTH(8)) texts (
        .clk(clk), .rst(rst), .s_data({in_form, url_from, url_to}), .s_valid(begins), .s_ready(unused_ready),
        .m_data(oldest), .m_valid(scanning), .m_ready(scanned), .count(unused_count)
    );

    reg hit, hit_in_form;
    reg [13:0] hit_from, hit_to;
    reg [`NF_GROUP_BITS-1:0] hit_group;
    always @(posedge clk) begin
        if (!hit) {hit, hit_group, hit_in_form, hit_from, hit_to} <= {matched, group, oldest};
        if (go) hit <= 1'b0;
    end

    // ---- The order of it all ----

    assign in_use = state == IDLE ? 0 : 1 << bank;
    assign alerting = state == ALERT;
    assign alert = {hit_in_form, hit_group, chain[`NF_SQLI_DETECTOR_CHAIN_EDITION], job[`NF_JOB_OWNER]};

    always @(posedge clk) begin
        {seek, starts_line, starts_headers, begins, done} <= 5'd0;
        to <= job[`NF_JOB_TO];
        if (fill) job <= fill_job;
        case (state)
            IDLE: begin
                {from, finding} <= {6'd0, job[`NF_JOB_FROM], `NF_FINDING_NO_LEASE};
                if (go) chain <= go_chain;
                if (go && go_chain[`NF_SQLI_DETECTOR_CHAIN_LEASED]) {state, seek, starts_line} <= {LINE, 2'b11};
                else done <= go;
            end
            LINE: begin
                {in_form, twice} <= 2'b00;
                if (line_done) state <= is_request ? BEGIN : DRAIN;
            end
            BEGIN: begin
                {from, to} <= in_form ? {body, job[`NF_JOB_TO]} : {url_from, url_to};
                if (ready) {state, seek, begins} <= {SCAN, 2'b11};
            end
            SCAN: begin
                from <= first_header;
                if (raw_end && !in_form && !twice) {state, seek, starts_headers} <= {HEADERS, 2'b11};
                else if (raw_end) state <= CHOOSE;
            end
            HEADERS: if (headers_done) state <= CHOOSE;
            CHOOSE: begin
                from <= body;
                if (decoding) state <= CHOOSE;
                else if (has_percent && !twice) {state, twice} <= {BEGIN, 1'b1};
                else if (in_form || !ended || has_body && !has_form) state <= DRAIN;
                else if (has_form) {state, in_form, twice} <= {BEGIN, 2'b10};
                else {state, seek, starts_line} <= {LINE, 2'b11};
            end
            DRAIN: begin
                finding <= is_request && cut && chain[`NF_SQLI_DETECTOR_CHAIN_DROP_CUT_URLS] ?
                    `NF_FINDING_CUT_URL : `NF_FINDING_NONE;
                if (!scanning) {state, done} <= hit ? {ALERT, 1'b0} : {IDLE, 1'b1};
            end
            default: begin
                {seek, from, to, finding} <= {quote, hit_from, hit_to, `NF_FINDING_INJECTION};
                if (alerted) {state, done} <= {IDLE, 1'b1};
            end
        endcase
        if (rst) {state, seek, starts_line, starts_headers, begins, done} <= {IDLE, 5'd0};
    end

    wire unused = &chain;
endmodule

`default_nettype wire
