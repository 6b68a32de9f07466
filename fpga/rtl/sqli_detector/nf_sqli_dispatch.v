// Gives each packet that has a payload to a free lane, and gathers the verdicts in the packets' order.
//
// A lane's finding waits in a queue of its own, so a slow packet keeps no other lane from its next.
`default_nettype none
`include "nf_defs.vh"
`include "nf_text.vh"

module nf_sqli_dispatch #(
    parameter WIDTH = 512,
    parameter LANES = 8
) (
    input wire clk,
    input wire rst,

    // A beat passes when `open` and `passing`. What describes it is beside every beat of its packet.
    output wire open,
    input wire passing,
    input wire last,
    input wire has_payload,
    input wire [`NF_DROP_BITS-1:0] fault,

    output reg [LANES-1:0] fill,  // a cycle after the beat
    output reg [13-$clog2(WIDTH/8):0] fill_beat,
    output reg [LANES-1:0] go,  // two cycles after the last
    input wire [LANES-1:0] done,
    input wire [2*LANES-1:0] findings,

    output reg verdict_valid,
    output reg [`NF_DROP_BITS-1:0] verdict_drop
);
    // Lanes are named by one bit each. `offered` is the lane of the packet that is passing, or of the next.
    reg [LANES-1:0] offered, busy;
    reg first, has_offer, was_first, was_last;
    wire [LANES-1:0] has_room, has_finding;
    wire [LANES-1:0] free = has_room & ~busy;
    reg can_queue;

    assign open = can_queue && (has_offer || !has_payload);

    integer i;
    always @(posedge clk) begin
        if (passing) {first, fill_beat} <= {last, first ? {14 - $clog2(WIDTH / 8){1'b0}} : fill_beat + 1'b1};
        fill <= passing && has_payload ? offered : 0;
        {was_first, was_last} <= {passing && first, last};
        go <= was_last ? fill : 0;
        if (!has_offer) begin
            offered <= 0;
            for (i = LANES - 1; i >= 0; i = i - 1) if (free[i]) offered <= 1 << i;
        end
        has_offer <= has_offer ? !(passing && has_payload && last) : |free;
        busy <= busy & ~done | (has_offer ? offered : 0);
        if (rst) {first, has_offer, was_first, fill, go, busy} <= {1'b1, {2 + 3 * LANES{1'b0}}};
    end

    reg [`NF_DROP_BITS-1:0] last_fault;
    wire [`NF_DROP_BITS-1:0] due_fault;
    wire [LANES-1:0] due_lane;
    wire [2*LANES-1:0] waiting;
    wire [9:0] queued;
    wire is_due, unused_ready;
    wire settled = (due_lane & ~has_finding) == 0;


    nf_fifo #(.BITS(`NF_DROP_BITS + LANES), .DEPTH(512)) order (
        .clk(clk), .rst(rst), .s_data({last_fault, fill}), .s_valid(was_first), .s_ready(unused_ready),
        .m_data({due_fault, due_lane}), .m_valid(is_due), .m_ready(settled), .count(queued)
    );

    genvar l;
    generate
        for (l = 0; l < LANES; l = l + 1) begin : lane
            wire [6:0] unused_count;
            nf_fifo #(.BITS(2), .DEPTH(64)) found (
                .clk(clk), .rst(rst), .s_data(findings[2*l+:2]), .s_valid(done[l]), .s_ready(has_room[l]),
                .m_data(waiting[2*l+:2]), .m_valid(has_finding[l]), .m_ready(is_due && due_lane[l]), .count(unused_count)
            );
        end
    endgenerate

    reg [1:0] finding;
    integer j;
    always @* begin
        finding = `NF_FINDING_NONE;
        for (j = 0; j < LANES; j = j + 1) if (due_lane[j]) finding = finding | waiting[2*j+:2];
    end

    always @(posedge clk) begin
        last_fault <= fault;
        can_queue <= queued < 10'd504;
        verdict_valid <= !rst && is_due && settled;
        case (finding)
            `NF_FINDING_INJECTION: verdict_drop <= `NF_DROP_SQL_INJECTION;
            `NF_FINDING_CUT_URL: verdict_drop <= `NF_DROP_CUT_URL;
            `NF_FINDING_NO_LEASE: verdict_drop <= `NF_DROP_UNKNOWN_PATH;
            default: verdict_drop <= due_fault;
        endcase
    end
endmodule

`default_nettype wire
