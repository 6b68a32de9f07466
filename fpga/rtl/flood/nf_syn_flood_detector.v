// Counts each destination's unfinished TCP handshakes, and holds back SYNs while there are too many.
// A signal's suffix is its cycle: after the parser, and then again after the queue.
//
// It hashes as the server does. Each chain has its own part of each table, so that one's flood crowds no other out.
`default_nettype none
`include "nf_header.vh"
`include "nf_syn_flood_detector.vh"

module nf_syn_flood_detector #(
    parameter WIDTH = 512,
    parameter DEPTH = 4096,
    parameter CHAINS = 64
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
    localparam SLOT = CHAINS > 1 ? $clog2(CHAINS) : 1, TIME = `NF_USER_TIME_BITS, DROP = `NF_DROP_BITS;
    localparam ROW = $clog2(DEPTH) > SLOT ? $clog2(DEPTH) : SLOT, TARGET = ROW - 4 > SLOT ? ROW - 4 : SLOT;
    localparam COUNT = `NF_SYN_FLOOD_DETECTOR_EVENT_FLOOD_OPEN_BITS, TOTALS = `NF_SYN_FLOOD_DETECTOR_TOTALS_BITS;

    wire [3:0] parts;
    wire [7:0] limits_slot, stamps_slot, totals_slot;
    wire [14:0] half_open, ceiling, retry_ceiling;
    wire [31:0] window;
    wire [15:0] tenancy;
    wire [TOTALS-1:0] totals, totals_wdata;
    wire limiting, stamps_read, totals_read, totals_clear, totals_done;
    reg [31:0] stamp;
    reg stamps_done;

    nf_syn_flood_detector_registers #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done), .parts(parts),
        .limits_half_open(half_open), .limits_ceiling(ceiling), .limits_window(window), .limits_tenancy(tenancy),
        .limits_retry_ceiling(retry_ceiling), .limits_slot(limits_slot), .limits_start(limiting), .limits_done(1'b1),
        .stamps_index(stamps_slot), .stamps_read(stamps_read), .stamps_rdata(stamp), .stamps_done(stamps_done),
        .totals_index(totals_slot), .totals_write(totals_clear), .totals_wdata(totals_wdata), .totals_read(totals_read),
        .totals_rdata(totals), .totals_done(totals_done)
    );

    // ---- A segment's marks, and its rows ----

    wire [`NF_HDR_BITS-1:0] header;
    wire [`NF_HDR_KEY] early_key;
    wire [`NF_USER_BITS-1:0] early_user, user;
    wire [DROP-1:0] fault;
    wire early_valid, parsed;
    nf_parser #(.WIDTH(WIDTH)) parser (
        .clk(clk), .rst(rst), .in_valid(s_axis_tvalid && s_axis_tready), .in_data(s_axis_tdata), .in_last(s_axis_tlast),
        .in_user(s_axis_tuser), .early_valid(early_valid), .early_key(early_key), .early_user(early_user),
        .out_valid(parsed), .out_header(header), .out_fault(fault), .out_user(user)
    );

    wire [7:0] flags = header[`NF_HDR_TCP_FLAGS];
    wire judged = fault == `NF_DROP_NONE && header[`NF_HDR_HAS_TCP_HEADER] && !flags[2];  // no RST
    wire syn = judged && flags[1] && !flags[4], ack = judged && flags[4] && !flags[1];

    localparam FACTS = DROP + 3 + SLOT + TIME + 32;
    wire [FACTS-1:0] facts_2;
    wire [SLOT-1:0] slot_2 = facts_2[TIME+32+:SLOT];
    nf_delay #(.BITS(FACTS), .CYCLES(2)) facts_to_2 (
        .clk(clk), .out(facts_2),
        .in({fault, user[`NF_USER_REVERSE], syn, ack, user[`NF_USER_SLOT_LOW+:SLOT], user[`NF_USER_TIME],
             header[`NF_HDR_DST]})
    );

    // A SYN is marked with the sequence number that its ACK will have.
    reg [127:0] segment_1;
    reg [2:1] valid;
    always @(posedge clk) begin
        segment_1 <= {
            header[`NF_HDR_SRC], header[`NF_HDR_DST], header[`NF_HDR_TCP_PORTS], header[`NF_HDR_TCP_SEQ] + {31'd0, flags[1]}
        };
        valid <= rst ? 2'b00 : {valid[1], parsed};
    end

    wire [31:0] target_2, ends_2, mark_2;
    nf_crc32c #(.BITS(32)) target_crc (.clk(clk), .valid(valid[1]), .data(segment_1[95:64]), .crc(target_2));
    nf_crc32c #(.BITS(64)) ends_crc (.clk(clk), .valid(valid[1]), .data(segment_1[127:64]), .crc(ends_2));
    nf_crc32c #(.BITS(128)) mark_crc (.clk(clk), .valid(valid[1]), .data(segment_1), .crc(mark_2));

    // A row's low bits are the slot's, and the rest are the CRC's.
    reg [ROW-1:0] slots_bits;
    always @(posedge clk) slots_bits <= ~({ROW{1'b1}} << parts);
    wire [SLOT+ROW-1:0] wide_slot_2 = {{ROW{1'b0}}, slot_2};
    wire [ROW-1:0] part_2 = wide_slot_2[ROW-1:0] & slots_bits;
    wire [ROW-1:0] target_row_2 = target_2[ROW-1:0] & ~slots_bits | part_2;
    wire [ROW-1:0] proof_row_2 = ends_2[ROW-1:0] & ~slots_bits | part_2;
    wire [ROW-1:0] mark_row_2 = mark_2[ROW-1:0] & ~slots_bits | part_2;

    // ---- The verdict ----

    wire [DROP-1:0] fault_0, fault_7;
    wire [SLOT-1:0] slot_0, slot_7;
    wire [TIME-1:0] time_0;
    wire [31:0] address_0, ends_0, mark_0, stamp_7, address_7;
    wire [TARGET-1:0] target_row_0;
    wire [ROW-1:0] proof_row_0, mark_row_0;
    wire [15:0] tenancy_7;
    wire [COUNT-1:0] had_7;
    wire ready, crowded, valid_0, reverse_0, syn_0, ack_0;
    wire valid_7, reverse_7, redo_7, syn_7, completes_7, suspect_7, drops_7, alerts_7, begins_7, shared_7;

    nf_redo_queue #(.BITS(FACTS + 64 + TARGET + 2 * ROW)) queue (
        .clk(clk), .rst(rst), .s_valid(valid[2]), .half_full(crowded),
        .s_data({facts_2, ends_2, mark_2, target_row_2[TARGET-1:0], proof_row_2, mark_row_2}),
        .m_valid(valid_0), .done(valid_7), .redo(redo_7),
        .m_data({fault_0, reverse_0, syn_0, ack_0, slot_0, time_0, address_0, ends_0, mark_0, target_row_0, proof_row_0,
                 mark_row_0})
    );
    nf_flood_judge #(.SLOT(SLOT), .ROW(ROW), .TARGET(TARGET)) judge (
        .clk(clk), .rst(rst), .ready(ready), .configure(limiting), .configured_slot(limits_slot[SLOT-1:0]),
        .policy(`NF_SYN_FLOOD_DETECTOR_POLICY_PACK(half_open, ceiling, retry_ceiling, window, tenancy)),
        .valid_0(valid_0), .syn_0(syn_0), .ack_0(ack_0), .slot_0(slot_0), .time_0(time_0), .address_0(address_0),
        .ends_0(ends_0), .mark_0(mark_0), .target_row_0(target_row_0), .proof_row_0(proof_row_0), .mark_row_0(mark_row_0),
        .valid_7(valid_7), .redo_7(redo_7), .syn_7(syn_7), .completes_7(completes_7), .suspect_7(suspect_7),
        .drops_7(drops_7), .alerts_7(alerts_7), .begins_7(begins_7), .slot_7(slot_7), .tenancy_7(tenancy_7),
        .stamp_7(stamp_7), .address_7(address_7), .had_7(had_7), .shared_7(shared_7)
    );
    nf_delay #(.BITS(DROP + 1), .CYCLES(7)) fault_to_7 (.clk(clk), .in({fault_0, reverse_0}), .out({fault_7, reverse_7}));

    wire starved, unused_note;
    nf_gate #(.WIDTH(WIDTH), .LATENCY(20)) gate (
        .clk(clk), .rst(rst), .pause(!ready || crowded || starved), .verdict_valid(valid_7),
        .verdict_drop(drops_7 ? `NF_DROP_SYN_FLOOD : fault_7), .verdict_label({3'd0, suspect_7 && !drops_7 && !reverse_7}),
        .verdict_note(1'b0),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser), .m_note(unused_note)
    );

    // ---- What the host is told ----

    (* ram_style = "distributed" *) reg [31:0] stamps[0:(1<<SLOT)-1];
    always @(posedge clk) begin
        if (begins_7 || !ready) stamps[slot_7] <= stamp_7;
        {stamp, stamps_done} <= {stamps[stamps_slot[SLOT-1:0]], stamps_read};
    end

    wire [SLOT+7:0] wide_slot_7 = {8'd0, slot_7};
    wire [6:0] queued;
    wire heard;
    nf_fifo #(.BITS(`NF_EVENT_BITS), .DEPTH(64)) events (
        .clk(clk), .rst(rst), .s_valid(alerts_7), .s_ready(heard), .count(queued),
        .s_data(`NF_SYN_FLOOD_DETECTOR_EVENT_FLOOD_PACK(wide_slot_7[7:0], tenancy_7, stamp_7, address_7, had_7, shared_7)),
        .m_data(m_event_data), .m_valid(m_event_valid), .m_ready(m_event_ready)
    );
    nf_counters #(.ADDRESS_BITS(SLOT), .LANES(4)) counters (
        .clk(clk), .rst(rst), .wiping(1'b0), .wipe_address(16'd0), .add(syn_7 || completes_7), .add_address(slot_7),
        .amounts({alerts_7 && !heard, suspect_7, completes_7, syn_7}),
        .host_read(totals_read), .host_clear(totals_clear), .host_address(totals_slot[SLOT-1:0]), .value(totals),
        .host_done(totals_done), .starved(starved)
    );

    wire unused = &{1'b0, now, limits_slot, stamps_slot, totals_slot, totals_wdata, header, user, flags, early_valid,
                    early_key, early_user, target_2, target_row_2, wide_slot_2, wide_slot_7, queued};
endmodule

`default_nettype wire
