// Judges SYNs and notes ACKs, one a cycle. A signal's suffix is its cycle.
//
// Every table is read in cycle 0 and written in cycle 7. Most segments write nothing: an ACK that finishes no
// handshake, or a flood's SYN that is dropped. One that does write has the segments behind it judged again.
//
// A window has a stamp that no other has, and an entry counts only while it bears that. So nothing needs clearing.
`default_nettype none
`include "nf_defs.vh"
`include "nf_syn_flood_detector.vh"

module nf_flood_judge #(
    parameter SLOT = 6,  // each of these is a number of bits
    parameter ROW = 12,
    parameter TARGET = 8,
    parameter COUNT = `NF_SYN_FLOOD_DETECTOR_EVENT_FLOOD_OPEN_BITS
) (
    input wire clk,
    input wire rst,
    output reg ready,

    input wire configure,
    input wire [SLOT-1:0] configured_slot,
    input wire [`NF_SYN_FLOOD_DETECTOR_POLICY_BITS-1:0] policy,

    input wire valid_0,
    input wire syn_0,
    input wire ack_0,
    input wire [SLOT-1:0] slot_0,
    input wire [`NF_USER_TIME_BITS-1:0] time_0,
    input wire [31:0] address_0,
    input wire [31:0] ends_0,  // marks of the two addresses, and of the whole handshake
    input wire [31:0] mark_0,
    input wire [TARGET-1:0] target_row_0,
    input wire [ROW-1:0] proof_row_0,
    input wire [ROW-1:0] mark_row_0,

    output wire valid_7,
    output reg redo_7,
    output reg syn_7,
    output reg completes_7,
    output reg suspect_7,
    output reg drops_7,
    output reg alerts_7,
    output reg begins_7,  // a window
    output reg [SLOT-1:0] slot_7,
    output reg [15:0] tenancy_7,
    output reg [31:0] stamp_7,
    output reg [31:0] address_7,
    output reg [COUNT-1:0] had_7,
    output wire shared_7
);
    localparam TIME = `NF_USER_TIME_BITS, LIMIT = `NF_SYN_FLOOD_DETECTOR_POLICY_CEILING_BITS;
    localparam WIPE = ROW > SLOT ? ROW : SLOT;

    reg [7:1] valid;
    reg [6:1] syn, ack;
    assign valid_7 = valid[7];
    always @(posedge clk) begin
        valid <= rst || redo_7 ? 7'd0 : {valid[6:1], valid_0};
        {syn, ack} <= {syn[5:1], syn_0, ack[5:1], ack_0};
    end

    wire [TIME-1:0] time_2;
    wire [31:0] address_2, ends_2, mark_2, address_6, ends_7, mark_7;
    wire [SLOT-1:0] slot_6;
    wire [TARGET-1:0] target_row_6;
    wire [ROW-1:0] proof_row_6, mark_row_6;
    nf_delay #(.BITS(TIME + 96), .CYCLES(2)) to_2 (
        .clk(clk), .in({time_0, address_0, ends_0, mark_0}), .out({time_2, address_2, ends_2, mark_2})
    );
    nf_delay #(.BITS(32), .CYCLES(4)) address_to_6 (.clk(clk), .in(address_2), .out(address_6));
    nf_delay #(.BITS(64), .CYCLES(5)) marks_to_7 (.clk(clk), .in({ends_2, mark_2}), .out({ends_7, mark_7}));
    nf_delay #(.BITS(SLOT + TARGET + 2 * ROW), .CYCLES(6)) rows_to_6 (
        .clk(clk), .in({slot_0, target_row_0, proof_row_0, mark_row_0}),
        .out({slot_6, target_row_6, proof_row_6, mark_row_6})
    );

    // ---- The tables ----

    wire [`NF_SYN_FLOOD_DETECTOR_POLICY_BITS-1:0] policy_2;
    wire [TIME-1:0] closes_2, closes_7;
    wire [31:0] stamp_2, proof_2;
    wire [15:0] window_tenancy_2, proof_tenancy_2;
    wire [COUNT-1:0] open_5;
    wire flooded_5, found_5;
    reg [TARGET-1:0] target_row_7;
    reg [ROW-1:0] proof_row_7, mark_row_7;
    reg [COUNT-1:0] open_7;
    reg timely_3, tenant_3, wiping_7, counts_7, opens_7, proves_7, flooded_7;
    wire in_window_3 = timely_3 && tenant_3;

    nf_ram #(.BITS(`NF_SYN_FLOOD_DETECTOR_POLICY_BITS), .DEPTH(1 << SLOT)) policies (
        .clk(clk), .write(configure), .write_address(configured_slot), .write_data(policy),
        .read(1'b1), .read_address(slot_0), .advance(1'b1), .read_data(policy_2)
    );
    nf_ram #(.BITS(48 + TIME), .DEPTH(1 << SLOT), .FORWARD(0)) windows (
        .clk(clk), .write(begins_7 || wiping_7), .write_address(slot_7), .write_data({tenancy_7, stamp_7, closes_7}),
        .read(1'b1), .read_address(slot_0), .advance(1'b1), .read_data({window_tenancy_2, stamp_2, closes_2})
    );
    nf_ram #(.BITS(48), .DEPTH(1 << ROW), .FORWARD(0)) proofs (
        .clk(clk), .write(proves_7), .write_address(proof_row_7), .write_data({completes_7 ? tenancy_7 : 16'd0, ends_7}),
        .read(1'b1), .read_address(proof_row_0), .advance(1'b1), .read_data({proof_tenancy_2, proof_2})
    );
    nf_flood_targets #(.SET_BITS(TARGET), .COUNT(COUNT)) targets (
        .clk(clk), .set_0(target_row_0), .address_2(address_2), .stamp_2(stamp_2), .in_window_3(in_window_3),
        .claims_3(syn[3]), .open_5(open_5), .flooded_5(flooded_5), .shared_7(shared_7),
        .write_7(redo_7), .wipe_7(wiping_7), .set_7(target_row_7), .address_7(address_7), .stamp_7(stamp_7),
        .open_7(open_7), .flooded_7(flooded_7)
    );
    nf_flood_handshakes #(.SET_BITS(ROW)) handshakes (
        .clk(clk), .set_0(mark_row_0), .mark_2(mark_2), .stamp_2(stamp_2[15:0]), .in_window_3(in_window_3),
        .opens_3(syn[3]), .found_5(found_5),
        .write_7(counts_7), .wipe_7(wiping_7), .set_7(mark_row_7), .used_7(opens_7), .mark_7(mark_7),
        .stamp_7(stamp_7[15:0])
    );

    wire retried_5, drops_6;
    nf_flood_retries #(.ROW(ROW + 2)) retries (
        .clk(clk), .row_0({mark_0[ROW+:2], mark_row_0}), .tag_2(mark_2[31:21]), .tick_2(time_2[23:18]),
        .retried_5(retried_5), .drops_6(drops_6), .row_7({mark_7[ROW+:2], mark_row_7}), .tag_7(mark_7[31:21])
    );

    // ---- Cycles 2 to 6: compare ----

    wire [15:0] tenancy_2 = policy_2[`NF_SYN_FLOOD_DETECTOR_POLICY_TENANCY];
    wire [15:0] tenancy_6;
    wire [LIMIT-1:0] half_open_5, ceiling_5, retry_ceiling_5;
    wire [31:0] stamp_6;
    reg [TIME-1:0] closes_3;
    reg [6:3] proven;
    reg [6:4] in_window;
    reg [COUNT-1:0] open_6;
    reg crowded_6, full_6, empty_6, flooded_6, found_6;

    nf_delay #(.BITS(3 * LIMIT), .CYCLES(3)) limits_to_5 (
        .clk(clk), .out({half_open_5, ceiling_5, retry_ceiling_5}),
        .in({policy_2[`NF_SYN_FLOOD_DETECTOR_POLICY_HALF_OPEN], policy_2[`NF_SYN_FLOOD_DETECTOR_POLICY_CEILING],
             policy_2[`NF_SYN_FLOOD_DETECTOR_POLICY_RETRY_CEILING]})
    );
    nf_delay #(.BITS(48), .CYCLES(4)) names_to_6 (.clk(clk), .in({tenancy_2, stamp_2}), .out({tenancy_6, stamp_6}));
    nf_delay #(.BITS(TIME), .CYCLES(4)) closes_to_7 (.clk(clk), .in(closes_3), .out(closes_7));

    always @(posedge clk) begin
        {timely_3, tenant_3} <= {time_2 < closes_2, window_tenancy_2 == tenancy_2};
        closes_3 <= time_2 + {{(TIME - 32) {1'b0}}, policy_2[`NF_SYN_FLOOD_DETECTOR_POLICY_WINDOW]};
        proven <= {proven[5:3], proof_2 == ends_2 && proof_tenancy_2 == tenancy_2};
        in_window <= {in_window[5:4], in_window_3};
        crowded_6 <= open_5 >= {{(COUNT - LIMIT) {1'b0}}, half_open_5};
        full_6 <= open_5 >= {{(COUNT - LIMIT) {1'b0}}, retried_5 ? retry_ceiling_5 : ceiling_5};
        {open_6, empty_6, flooded_6, found_6} <= {open_5, open_5 == 0, flooded_5, found_5};
    end

    // ---- Cycle 6: decide. After a reset, the writes empty a row of every table in each cycle ----

    wire syn_6 = valid[6] && !redo_7 && syn[6], completes_6 = valid[6] && !redo_7 && ack[6] && found_6;
    wire suspect_6 = syn_6 && crowded_6 && !proven[6];
    assign drops_6 = suspect_6 && full_6;
    wire alerts_6 = suspect_6 && !flooded_6, opens_6 = syn_6 && !drops_6;

    reg [WIPE:0] wiped;
    reg [31:0] next_stamp;
    wire wiping_6 = !wiped[WIPE];

    always @(posedge clk) begin
        {syn_7, completes_7, suspect_7, drops_7, alerts_7} <= {syn_6, completes_6, suspect_6, drops_6, alerts_6};
        {opens_7, counts_7} <= {opens_6, opens_6 || completes_6};
        redo_7 <= opens_6 || completes_6 || alerts_6;
        begins_7 <= syn_6 && !in_window[6];
        proves_7 <= completes_6 || syn_6 && crowded_6 && proven[6] || wiping_6;
        flooded_7 <= flooded_6 || suspect_6;
        if (!syn[6]) open_7 <= empty_6 ? open_6 : open_6 - 1'b1;
        else open_7 <= full_6 && !proven[6] ? open_6 : open_6 + 1'b1;
        {had_7, address_7} <= {open_6, address_6};
        {slot_7, target_row_7, proof_row_7, mark_row_7} <= {slot_6, target_row_6, proof_row_6, mark_row_6};
        {tenancy_7, stamp_7} <= {tenancy_6, in_window[6] ? stamp_6 : next_stamp};
        if (begins_7) next_stamp <= next_stamp + 1'b1;

        {wiping_7, ready} <= {wiping_6, !wiping_6};
        if (wiping_6) begin
            wiped <= wiped + 1'b1;
            {slot_7, target_row_7} <= {wiped[SLOT-1:0], wiped[TARGET-1:0]};
            {proof_row_7, mark_row_7, tenancy_7, stamp_7} <= {{2{wiped[ROW-1:0]}}, 48'd0};
            next_stamp <= 32'd1;
        end
        if (rst) {wiped, ready, redo_7} <= 0;
    end
endmodule

`default_nettype wire
