// The SQL-injection detector: it drops packets whose HTTP requests match their chain's patterns.
//
// A first gate holds each packet until its headers are known. A second holds it while one of the lanes judges a copy.
// The lanes are alike, and each has an engine with every bank of patterns. Packets leave in the order that they came.
`default_nettype none
`include "nf_header.vh"
`include "nf_sqli_detector.vh"
`include "nf_text.vh"

module nf_sqli_detector #(
    parameter WIDTH = 512,
    parameter DEPTH = 4096,  // only reported, as it keeps no flows
    parameter CHAINS = 64,
    parameter LANES = WIDTH / 64,
    parameter TILES = 36,
    parameter SENDERS = WIDTH / 2  // rows for each chain
) (
    input wire clk,
    input wire rst,
    input wire [47:0] now,

    input wire [WIDTH-1:0] s_axis_tdata,
    input wire [WIDTH/8-1:0] s_axis_tkeep,
    input wire s_axis_tvalid,
    output wire s_axis_tready,
    input wire s_axis_tlast,
    input wire [`NF_USER_BITS-1:0] s_axis_tuser,

    output wire [WIDTH-1:0] m_axis_tdata,
    output wire [WIDTH/8-1:0] m_axis_tkeep,
    output wire m_axis_tvalid,
    input wire m_axis_tready,
    output wire m_axis_tlast,
    output wire [`NF_USER_BITS-1:0] m_axis_tuser,

    input wire [15:0] reg_addr,
    input wire [31:0] reg_wdata,
    input wire reg_write,
    input wire reg_read,
    output wire [31:0] reg_rdata,
    output wire reg_done,

    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire m_event_valid,
    input wire m_event_ready
);
    localparam SLOT = $clog2(CHAINS), CHAIN = `NF_SQLI_DETECTOR_CHAIN_BITS, BANKS = `NF_SQLI_DETECTOR_BANKS;
    localparam [7:0] TCP = 8'd6;

    // ---- The host ----

    wire [2:0] bank;
    wire [5:0] tile;
    wire [7:0] slots_index, rows_index, symbols_wdata, tallies_index, heard_index;
    wire [8:0] symbols_index;
    wire [31:0] rows_wdata;
    wire [3:0] heard_wdata;
    wire [CHAIN-1:0] slots_wdata;
    wire [`NF_SQLI_DETECTOR_TALLY_BITS-1:0] tally;
    wire slots_write, rows_write, symbols_write, heard_write, tallies_read, tally_done;
    reg [BANKS-1:0] in_use;

    nf_sqli_detector_registers #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS), .TILES(TILES)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done), .target_bank(bank), .target_tile(tile), .in_use(in_use),
        .slots_index(slots_index), .slots_write(slots_write), .slots_wdata(slots_wdata), .slots_done(1'b1),
        .rows_index(rows_index), .rows_write(rows_write), .rows_wdata(rows_wdata), .rows_done(1'b1),
        .symbols_index(symbols_index), .symbols_write(symbols_write), .symbols_wdata(symbols_wdata), .symbols_done(1'b1),
        .heard_index(heard_index), .heard_write(heard_write), .heard_wdata(heard_wdata), .heard_done(1'b1),
        .tallies_index(tallies_index), .tallies_read(tallies_read), .tallies_rdata(tally), .tallies_done(tally_done)
    );

    // ---- Which packets have a TCP payload, and where ----

    wire parsed, unused_early;
    wire [`NF_HDR_KEY] early_key;
    wire [`NF_USER_BITS-1:0] early_user, parsed_user;
    wire [`NF_HDR_BITS-1:0] header;
    wire [`NF_DROP_BITS-1:0] fault;
    nf_parser #(.WIDTH(WIDTH)) parser (
        .clk(clk), .rst(rst), .in_valid(s_axis_tvalid && s_axis_tready), .in_data(s_axis_tdata), .in_last(s_axis_tlast),
        .in_user(s_axis_tuser), .early_valid(unused_early), .early_key(early_key), .early_user(early_user),
        .out_valid(parsed), .out_header(header), .out_fault(fault), .out_user(parsed_user)
    );

    wire vouched;
    nf_sqli_senders #(.SLOT(SLOT), .ROW($clog2(SENDERS))) senders (
        .clk(clk), .key_0(early_key), .user_0(early_user), .valid_2(parsed), .header_2(header), .user_2(parsed_user),
        .proven_4(vouched)
    );

    // A first fragment counts. A later one has no transport header, so its payload is where that would be.
    localparam NOTE = 1 + 96 + 14 + 8;
    wire [`NF_HDR_KEY] key = header[`NF_HDR_KEY];
    wire is_segment = fault == `NF_DROP_NONE && header[`NF_HDR_PROTO] == TCP && header[`NF_HDR_PAYLOAD] != header[`NF_HDR_L4];
    reg [NOTE-1:0] draft, note;
    reg [`NF_DROP_BITS-1:0] drafted_fault, noted_fault;
    reg drafted, noted;
    always @(posedge clk) begin
        {drafted, drafted_fault} <= {parsed && !rst, fault};
        {noted, noted_fault, note} <= {drafted && !rst, drafted_fault, draft};
        draft <= {
            is_segment && header[`NF_HDR_END] != {6'd0, header[`NF_HDR_PAYLOAD]},
            key[103:8], header[`NF_HDR_END], header[`NF_HDR_PAYLOAD]
        };
    end

    wire [WIDTH-1:0] data;
    wire [WIDTH/8-1:0] keep;
    wire [`NF_USER_BITS-1:0] user;
    wire [95:0] flow;
    wire [21:0] span;
    wire valid, last, has_payload, proven, open, has_room;
    nf_gate #(.WIDTH(WIDTH), .LATENCY(`NF_PARSER_LATENCY + 2), .NOTE_BITS(NOTE + 1), .USUAL_HOLD(64)) sorting (
        .clk(clk), .rst(rst), .pause(1'b0),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .verdict_valid(noted), .verdict_drop(noted_fault), .verdict_label(4'd0), .verdict_note({vouched, note}),
        .m_axis_tdata(data), .m_axis_tkeep(keep), .m_axis_tvalid(valid), .m_axis_tready(open && has_room),
        .m_axis_tlast(last), .m_axis_tuser(user), .m_note({proven, has_payload, flow, span})
    );

    // ---- The verdicts ----

    wire [LANES-1:0] fill, go, done;
    wire [13-$clog2(WIDTH/8):0] fill_beat;
    wire [2*LANES-1:0] findings;
    wire [`NF_DROP_BITS-1:0] drop;
    wire judged, unused_note;
    nf_sqli_dispatch #(.WIDTH(WIDTH), .LANES(LANES)) dispatch (
        .clk(clk), .rst(rst), .open(open), .passing(valid && open && has_room), .last(last), .has_payload(has_payload),
        .fault(user[`NF_USER_DROP]), .fill(fill), .fill_beat(fill_beat), .go(go), .done(done), .findings(findings),
        .verdict_valid(judged), .verdict_drop(drop)
    );

    wire [WIDTH-1:0] sorted_data;
    wire [WIDTH/8-1:0] sorted_keep;
    wire [`NF_USER_BITS-1:0] sorted_user;
    wire sorted_valid, sorted_ready, sorted_last;
    nf_skid #(.BITS(`NF_USER_BITS + 1 + WIDTH / 8 + WIDTH)) between (
        .clk(clk), .rst(rst), .s_data({user, last, keep, data}), .s_valid(valid && open), .s_ready(has_room),
        .m_data({sorted_user, sorted_last, sorted_keep, sorted_data}), .m_valid(sorted_valid), .m_ready(sorted_ready)
    );

    // It holds the longest frame, and enough besides to keep every lane at work behind a slow packet.
    nf_gate #(.WIDTH(WIDTH), .HOLD(`NF_MAX_FRAME + 2048 * LANES)) judging (
        .clk(clk), .rst(rst), .pause(1'b0),
        .s_axis_tdata(sorted_data), .s_axis_tkeep(sorted_keep), .s_axis_tvalid(sorted_valid),
        .s_axis_tready(sorted_ready), .s_axis_tlast(sorted_last), .s_axis_tuser(sorted_user),
        .verdict_valid(judged), .verdict_drop(drop), .verdict_label(4'd0), .verdict_note(1'b0),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser), .m_note(unused_note)
    );

    // ---- The lanes. A packet's settings are fetched with its last beat, so no stalled packet holds a bank ----

    wire [CHAIN-1:0] chain;
    nf_ram #(.BITS(CHAIN), .DEPTH(CHAINS)) slots (
        .clk(clk), .write(slots_write), .write_address(slots_index[SLOT-1:0]), .write_data(slots_wdata),
        .read(1'b1), .read_address(user[`NF_USER_SLOT_LOW+:SLOT]), .advance(1'b1), .read_data(chain)
    );

    reg [WIDTH-1:0] fill_data;
    reg [`NF_JOB_BITS-1:0] fill_job;
    always @(posedge clk) {fill_data, fill_job} <= {data, proven, user[`NF_USER_REVERSE], flow, user[`NF_USER_SLOT], span};

    reg write_row, write_symbol;
    reg [13:0] write_index;
    reg [31:0] write_data;
    always @(posedge clk) begin
        {write_row, write_symbol} <= {rows_write, symbols_write};
        {write_index, write_data} <= rows_write ?
            {tile, rows_index, rows_wdata} : {5'd0, symbols_index, 24'd0, symbols_wdata};
    end

    wire [LANES*BANKS-1:0] uses;
    wire [LANES*`NF_ALERT_BITS-1:0] alerts;
    wire [LANES*`NF_TEXT_BITS-1:0] texts;
    wire [LANES-1:0] alerting, quote, alerted;
    genvar l;
    generate
        for (l = 0; l < LANES; l = l + 1) begin : lanes
            nf_sqli_lane #(.WIDTH(WIDTH), .TILES(TILES)) lane (
                .clk(clk), .rst(rst), .write_row(write_row), .write_symbol(write_symbol), .write_bank(bank),
                .write_index(write_index), .write_data(write_data),
                .fill(fill[l]), .fill_beat(fill_beat), .fill_data(fill_data), .fill_job(fill_job),
                .go(go[l]), .go_chain(chain), .in_use(uses[BANKS*l+:BANKS]),
                .alerting(alerting[l]), .alert(alerts[`NF_ALERT_BITS*l+:`NF_ALERT_BITS]), .quote(quote[l]),
                .text(texts[`NF_TEXT_BITS*l+:`NF_TEXT_BITS]), .alerted(alerted[l]),
                .done(done[l]), .finding(findings[2*l+:2])
            );
        end
    endgenerate

    reg [BANKS-1:0] used;
    integer i;
    always @* begin
        used = 0;
        for (i = 0; i < LANES; i = i + 1) used = used | uses[BANKS*i+:BANKS];
    end
    always @(posedge clk) in_use <= used;

    nf_sqli_alerts #(.LANES(LANES), .CHAINS(CHAINS)) alerter (
        .clk(clk), .rst(rst), .alerting(alerting), .alerts(alerts), .quote(quote), .texts(texts), .alerted(alerted),
        .host_slot(heard_write ? heard_index : tallies_index), .heard_write(heard_write), .heard_wdata(heard_wdata),
        .tally_read(tallies_read), .tally(tally), .tally_done(tally_done),
        .m_event_data(m_event_data), .m_event_valid(m_event_valid), .m_event_ready(m_event_ready)
    );

    wire unused = &{now, header, key, slots_index};
endmodule

`default_nettype wire
