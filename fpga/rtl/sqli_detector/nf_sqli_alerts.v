// Turns the lanes' alerts into events, one lane at a time.
//
// It never waits for the host. An alert is only counted if its chain has too many that the host has yet to read, or if
// the queue is full. So a flood of attacks on one chain neither stops packets nor crowds out other chains' alerts.
`default_nettype none
`include "nf_defs.vh"
`include "nf_sqli_detector.vh"
`include "nf_text.vh"

module nf_sqli_alerts #(
    parameter LANES = 8,
    parameter CHAINS = 64
) (
    input wire clk,
    input wire rst,

    input wire [LANES-1:0] alerting,
    input wire [LANES*`NF_ALERT_BITS-1:0] alerts,
    output reg [LANES-1:0] quote,
    input wire [LANES*`NF_TEXT_BITS-1:0] texts,
    output reg [LANES-1:0] alerted,

    input wire [7:0] host_slot,
    input wire heard_write,
    input wire [3:0] heard_wdata,
    input wire tally_read,
    output wire [`NF_SQLI_DETECTOR_TALLY_BITS-1:0] tally,
    output reg tally_done,

    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire m_event_valid,
    input wire m_event_ready
);
    localparam SLOT = $clog2(CHAINS);
    localparam PIECE = `NF_SQLI_DETECTOR_EVENT_INJECTION_PATH_BITS / 8, QUEUE = 16;
    localparam MOST_QUEUED = QUEUE - (`NF_SQLI_DETECTOR_QUOTED_BYTES / PIECE + 1);  // with room for the longest alert
    localparam [2:0] TURN = 3'd0, FETCH = 3'd1, WEIGH = 3'd2, DECIDE = 3'd3, SEEK = 3'd4, COPY = 3'd5, LEAVE = 3'd6;

    reg [2:0] state, waited;
    reg [LANES-1:0] lane;  // one bit, for whose turn it is
    reg [`NF_ALERT_BITS-1:0] alert;
    reg [`NF_TEXT_BITS-1:0] text;
    reg [SLOT-1:0] slot;
    reg host_waits, for_host, tells, counts;

    wire [3:0] heard;
    wire [3:0] told = tally[`NF_SQLI_DETECTOR_TALLY_TOLD];
    reg [`NF_SQLI_DETECTOR_TALLY_MISSED_BITS-1:0] now_missed;
    reg [3:0] now_told;
    nf_ram #(.BITS(`NF_SQLI_DETECTOR_TALLY_BITS), .DEPTH(CHAINS), .FORWARD(0)) tallies (
        .clk(clk), .write(counts), .write_address(slot), .write_data(`NF_SQLI_DETECTOR_TALLY_PACK(now_told, now_missed)),
        .read(state == FETCH), .read_address(slot), .advance(1'b1), .read_data(tally)
    );
    nf_ram #(.BITS(4), .DEPTH(CHAINS)) hearings (
        .clk(clk), .write(heard_write), .write_address(host_slot[SLOT-1:0]), .write_data(heard_wdata),
        .read(1'b1), .read_address(slot), .advance(1'b1), .read_data(heard)
    );

    reg [8*PIECE-1:0] path;
    reg [PIECE-1:0] filled;  // one bit, which marks the bytes in `path`
    reg [6:0] quoted;
    reg sends, first, last, stops, enough;
    wire [$clog2(QUEUE):0] queued;
    wire [95:0] flow = alert[`NF_ALERT_FLOW];
    wire unused_ready;
    nf_fifo #(.BITS(`NF_EVENT_BITS), .DEPTH(QUEUE)) events (
        .clk(clk), .rst(rst), .s_valid(sends), .s_ready(unused_ready),
        .s_data(`NF_SQLI_DETECTOR_EVENT_INJECTION_PACK(
            alert[`NF_ALERT_SLOT], flow[15:0], flow[31:16], flow[63:32], flow[95:64], alert[`NF_ALERT_EDITION],
            alert[`NF_ALERT_GROUP], alert[`NF_ALERT_IN_FORM], now_told, first, last, path, alert[`NF_ALERT_REVERSE],
            alert[`NF_ALERT_PROVEN])),
        .m_data(m_event_data), .m_valid(m_event_valid), .m_ready(m_event_ready), .count(queued)
    );

    reg [`NF_TEXT_BITS-1:0] next_text;
    reg [`NF_ALERT_BITS-1:0] next_alert;
    integer i;
    always @* begin
        {next_text, next_alert} = 0;
        for (i = 0; i < LANES; i = i + 1)
            if (lane[i]) begin
                next_text = next_text | texts[`NF_TEXT_BITS*i+:`NF_TEXT_BITS];
                next_alert = next_alert | alerts[`NF_ALERT_BITS*i+:`NF_ALERT_BITS];
            end
    end

    wire [3:0] unheard = told - heard;
    wire [LANES-1:0] next_lane = lane[LANES-1] ? 1 : lane << 1;

    always @(posedge clk) begin
        {quote, alerted, tally_done, counts, sends, waited} <= 0;
        {alert, text} <= {next_alert, next_text};
        // The query may hold a password, so only the path is quoted.
        stops <= next_text[`NF_TEXT_OVER] || next_text[`NF_TEXT_BYTE] == "?" || next_text[`NF_TEXT_BYTE] == 8'd0;
        if (tally_read) host_waits <= 1'b1;
        if (sends) {path, first} <= 0;
        case (state)
            TURN: begin
                for_host <= host_waits;
                slot <= host_waits ? host_slot[SLOT-1:0] : next_alert[SLOT-1:0];
                if (host_waits || |(alerting & lane)) state <= FETCH;
                else lane <= next_lane;
            end
            FETCH: begin
                waited <= 3'd1;
                if (waited[0]) state <= WEIGH;
            end
            WEIGH: begin
                tells <= unheard < `NF_SQLI_DETECTOR_UNHEARD_ALERTS && queued <= MOST_QUEUED[4:0];
                if (for_host) {state, tally_done, host_waits} <= {TURN, 2'b10};
                else state <= DECIDE;
            end
            DECIDE: begin
                {counts, now_told} <= {1'b1, told + {3'd0, tells}};
                now_missed <= tally[`NF_SQLI_DETECTOR_TALLY_MISSED] + {47'd0, !tells};
                {filled, quoted, enough, first} <= {{PIECE - 1{1'b0}}, 1'b1, 8'd0, 1'b1};
                path <= 0;
                if (tells) {state, quote} <= {SEEK, lane};
                else {state, alerted} <= {LEAVE, lane};
            end
            SEEK: begin  // until the lane's earlier text has gone by
                waited <= waited + 3'd1;
                if (waited[2]) state <= COPY;
            end
            COPY:
                if (text[`NF_TEXT_VALID]) begin
                    if (stops || enough) begin
                        {state, alerted, sends, last} <= {LEAVE, lane, 2'b11};
                    end else begin
                        path <= {sends ? {8 * PIECE - 8{1'b0}} : path[8*PIECE-9:0], text[`NF_TEXT_BYTE]};
                        {filled, quoted} <= {filled[PIECE-2:0], filled[PIECE-1], quoted + 7'd1};
                        enough <= quoted == `NF_SQLI_DETECTOR_QUOTED_BYTES - 1;
                        {sends, last} <= {filled[PIECE-1], 1'b0};
                    end
                end
            default: {state, lane} <= {TURN, next_lane};
        endcase
        if (rst) {state, host_waits, counts, sends} <= 0;
        if (rst) lane <= 1;
    end

    wire unused = &{text, host_slot};
endmodule

`default_nettype wire
