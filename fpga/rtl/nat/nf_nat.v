// Address and port translation, which asks the host for each new flow's binding, as in Zhang et al., "Scalable
// Network Function Virtualization for Heterogeneous Middleboxes". A signal's suffix is its cycle.
//
//    0 to  8  parse                              21 to 24  the gate, where the packet has waited
//    6 to 13  a reply finds its flow's key       24 to 25  parking
//   13 to 21  find the flow, and decide          25 to 28  rewrite
//
// A new flow opens a ticket, and its packets park under that. The host's answer enters as a token, which looks like a
// packet of one beat to the gate. It binds the flow and then frees its packets, in order with the packets around it.
// The cycle before a token is left empty, for a scout that finds whether the flow still waits for it.
`default_nettype none
`include "nf_flow_table.vh"
`include "nf_nat_note.vh"

module nf_nat #(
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
    localparam SLOT = CHAINS > 1 ? $clog2(CHAINS) : 1, KEY = 104, ROW = $clog2(DEPTH) - 1;
    localparam ENDPOINT = `NF_NAT_ENDPOINT_BITS, NUMBER = `NF_NAT_TICKET_NUMBER_BITS, DROP = `NF_DROP_BITS;
    localparam TIME = `NF_USER_TIME_BITS, TIMEOUT = `NF_FLOW_TABLE_TIMEOUT_BITS;
    localparam CELLS = $clog2(`NF_NAT_CELLS) + 1, CELL_SHIFT = $clog2(`NF_NAT_CELL_BYTES);

    // ---- Registers ----

    wire [31:0] patience, answer_address, place_address, flows_wdata, flows_rdata, steps_wdata, steps_rdata;
    wire [15:0] answer_serial, answer_port, place_port, flows_addr, steps_addr;
    wire [NUMBER-1:0] answer_number;
    wire [DROP-1:0] answer_drop;
    wire [CELLS-1:0] free_cells;
    wire [159:0] seed;
    wire [KEY-1:0] locate_key, place_key;
    wire [7:0] locate_slot, place_slot;
    wire [20:0] place_row;
    wire [1:0] place_way;
    wire [3*ROW-1:0] rows;
    wire answer, answer_busy, answer_taken, locate, located, place_start, place_used;
    wire flows_write, flows_read, flows_done, steps_write, steps_read, steps_done;

    nf_nat_registers #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done), .patience(patience), .room(free_cells), .seed(seed),
        .answer_number(answer_number), .answer_serial(answer_serial), .answer_port(answer_port),
        .answer_address(answer_address), .answer_drop(answer_drop), .answer_start(answer), .answer_done(1'b1),
        .answering_busy(answer_busy), .answering_taken(answer_taken),
        .locate_key(locate_key), .locate_slot(locate_slot), .locate_start(locate), .locate_done(located),
        .rows_first({{(21 - ROW) {1'b0}}, rows[0+:ROW]}), .rows_second({{(21 - ROW) {1'b0}}, rows[ROW+:ROW]}),
        .rows_third({{(21 - ROW) {1'b0}}, rows[2*ROW+:ROW]}),
        .place_key(place_key), .place_slot(place_slot), .place_port(place_port), .place_address(place_address),
        .place_used(place_used), .place_way(place_way), .place_row(place_row), .place_start(place_start),
        .place_done(1'b1),
        .flows_addr(flows_addr), .flows_wdata(flows_wdata), .flows_write(flows_write), .flows_read(flows_read),
        .flows_rdata(flows_rdata), .flows_done(flows_done),
        .steps_addr(steps_addr), .steps_wdata(steps_wdata), .steps_write(steps_write), .steps_read(steps_read),
        .steps_rdata(steps_rdata), .steps_done(steps_done)
    );

    // ---- Cycle 0: a beat goes in, or between two packets a token ----

    wire [4:0] ready;
    wire gate_ready, token_wanted, aliases_want_gap, flows_want_gap;
    reg between, yielding, inserting, pause;
    reg [21:1] token;

    assign s_axis_tready = gate_ready && !yielding;
    wire entering = s_axis_tvalid && s_axis_tready;
    wire between_next = entering ? s_axis_tlast : between;
    wire token_sent = inserting && gate_ready;

    always @(posedge clk) begin
        between <= between_next;
        yielding <= token_wanted && between_next && !token_sent;
        inserting <= yielding && !token_sent;
        token <= {token[20:1], token_sent};
        pause <= !(&ready) || aliases_want_gap || flows_want_gap;
        if (rst) {between, pause, yielding, inserting, token} <= {2'b11, 23'd0};
    end

    wire valid_6, valid_8;
    wire [KEY-1:0] key_6;
    wire [`NF_USER_BITS-1:0] user_6, user_8;
    wire [`NF_HDR_BITS-1:0] header_8;
    wire [DROP-1:0] fault_8;
    nf_parser #(.WIDTH(WIDTH), .SUM_ERRORS(1)) parser (
        .clk(clk), .rst(rst), .in_valid(entering), .in_data(s_axis_tdata), .in_last(s_axis_tlast),
        .in_user(s_axis_tuser), .early_valid(valid_6), .early_key(key_6), .early_user(user_6),
        .out_valid(valid_8), .out_header(header_8), .out_fault(fault_8), .out_user(user_8)
    );

    // ---- Cycles 8 to 12: what the packet alone decides ----

    wire reverse_8 = user_8[`NF_USER_REVERSE], error_8 = header_8[`NF_HDR_ICMP_ERROR];
    wire request_8 = header_8[`NF_HDR_ICMP_REQUEST], reply_8 = header_8[`NF_HDR_ICMP_REPLY];
    wire [`NF_USER_LENGTH_BITS-1:0] length_8 = user_8[`NF_USER_LENGTH];

    reg [DROP-1:0] drop_9;
    reg [CELLS-1:0] cells_9;
    reg [12:9] valid;
    always @(posedge clk) begin
        if (fault_8 != `NF_DROP_NONE) drop_9 <= fault_8;
        else if (header_8[`NF_HDR_FRAGMENT]) drop_9 <= `NF_DROP_FRAGMENT;
        else if (header_8[`NF_HDR_UNREADABLE]) drop_9 <= `NF_DROP_UNREADABLE;
        else if (header_8[`NF_HDR_UNSOUND_ERROR]) drop_9 <= `NF_DROP_BAD_CHECKSUM;
        else if (reverse_8 ? request_8 : reply_8) drop_9 <= `NF_DROP_NO_BINDING;
        else if (header_8[`NF_HDR_BAD_TCP_FLAGS]) drop_9 <= `NF_DROP_BAD_TCP_FLAGS;
        else if (header_8[`NF_HDR_TCP] || header_8[`NF_HDR_UDP] || request_8 || reply_8 || error_8) drop_9 <= `NF_DROP_NONE;
        else drop_9 <= `NF_DROP_UNSUPPORTED_PROTOCOL;

        cells_9 <= {2'b00, length_8[`NF_USER_LENGTH_BITS-1:CELL_SHIFT]} + {7'd0, |length_8[CELL_SHIFT-1:0]};
        valid <= rst ? 4'd0 : {valid[11:9], valid_8};
    end

    wire [DROP-1:0] drop_12;
    wire [CELLS-1:0] cells_12;
    wire [2:0] segment_12;
    wire tcp_12, icmp_12, error_12;
    nf_delay #(.BITS(DROP + CELLS), .CYCLES(3)) drop_to_12 (.clk(clk), .in({drop_9, cells_9}), .out({drop_12, cells_12}));
    nf_delay #(.BITS(6), .CYCLES(4)) facts_to_12 (
        .clk(clk), .in({header_8[`NF_HDR_TCP], request_8 || reply_8, error_8, header_8[`NF_HDR_SEGMENT]}),
        .out({tcp_12, icmp_12, error_12, segment_12})
    );

    wire [`NF_EDIT_BITS-1:0] edit_10, edit_21;
    nf_nat_edit editor (.clk(clk), .header(header_8), .reverse(reverse_8), .edit(edit_10));
    nf_delay #(.BITS(`NF_EDIT_BITS), .CYCLES(11)) edit_to_21 (.clk(clk), .in(edit_10), .out(edit_21));

    // ---- Cycles 6 to 13: the flow's key. A reply's is its alias, with the inside endpoint put back ----

    wire has_alias_12, reverse_12;
    wire [ENDPOINT-1:0] inside_12;
    nf_nat_aliases #(.KEY_BITS(SLOT + KEY), .DEPTH(DEPTH)) aliases (
        .clk(clk), .rst(rst), .ready(ready[0]), .seed(seed),
        .s_valid(valid_6 && user_6[`NF_USER_REVERSE]), .s_key({user_6[`NF_USER_SLOT_LOW+:SLOT], key_6}),
        .m_found(has_alias_12), .m_endpoint(inside_12),
        .host_key({place_slot[SLOT-1:0], place_key}), .locate(locate), .wants_gap(aliases_want_gap), .located(located),
        .rows(rows), .write(place_start), .write_way(place_way), .write_row(place_row[ROW-1:0]), .write_used(place_used),
        .write_endpoint(`NF_NAT_ENDPOINT_PACK(place_port, place_address))
    );

    wire [KEY-1:0] key_12, token_key;
    wire [SLOT-1:0] slot_12;
    wire [TIME-1:0] time_12;
    wire [`NF_USER_SLOT_BITS-1:0] token_slot;
    nf_delay #(.BITS(1 + SLOT + TIME + KEY), .CYCLES(4)) key_to_12 (
        .clk(clk), .in({reverse_8, user_8[`NF_USER_SLOT_LOW+:SLOT], user_8[`NF_USER_TIME], header_8[`NF_HDR_KEY]}),
        .out({reverse_12, slot_12, time_12, key_12})
    );

    reg [KEY-1:0] key_13;
    reg [SLOT-1:0] slot_13;
    reg [TIME-1:0] time_13;
    reg [DROP-1:0] drop_13;
    reg [CELLS-1:0] cells_13;
    reg [2:0] segment_13;
    reg hosted_12, valid_13, reverse_13, tcp_13, icmp_13, error_13;
    always @(posedge clk) begin
        key_13 <= key_12;
        if (reverse_12) begin
            key_13[`NF_HDR_KEY_SRC] <= inside_12[`NF_NAT_ENDPOINT_ADDRESS];
            key_13[`NF_HDR_KEY_SRC_PORT] <= inside_12[`NF_NAT_ENDPOINT_PORT];
        end
        {slot_13, time_13} <= {slot_12, time_12};
        // At time zero, a token finds its flow however late it is.
        hosted_12 <= token[10] || token[11];
        if (hosted_12) {key_13, slot_13, time_13} <= {token_key, token_slot[SLOT-1:0], {TIME{1'b0}}};

        valid_13 <= !rst && (valid[12] || hosted_12);
        drop_13 <= drop_12 == `NF_DROP_NONE && reverse_12 && !has_alias_12 ? `NF_DROP_NO_BINDING : drop_12;
        cells_13 <= valid[12] && !reverse_12 ? cells_12 : {CELLS{1'b0}};
        {reverse_13, tcp_13, icmp_13, error_13, segment_13} <= {reverse_12, tcp_12, icmp_12, error_12, segment_12};
    end

    // ---- Cycles 13 to 20: the flow ----

    wire [4*TIMEOUT-1:0] timeouts;
    wire [KEY-1:0] key_20;
    wire [SLOT-1:0] slot_18, slot_20;
    wire [CELLS-1:0] cells_18;
    wire [`NF_NAT_FLOW_BITS-1:0] flow_20, written_20;
    wire [DROP-1:0] drop_19, drop_20;
    wire [2:0] segment_18, next_state_20, first_state_20;
    wire [1:0] next_class_20, first_class_20, class_20;
    wire unused_meta, reverse_18, tcp_18, icmp_18;
    wire valid_19, reverse_19, error_19, valid_20, reverse_20, found_20, barred_20, has_entry_20;
    wire stray_20, steps_20, write_20, changed_20;
    reg refresh_20;

    // Only TCP's timeout depends on the flow's state. The others are chosen here, outside the table's loop.
    wire [TIMEOUT-1:0] plain_13 = icmp_13 ? timeouts[2*TIMEOUT+:TIMEOUT] : timeouts[3*TIMEOUT+:TIMEOUT];
    wire [2*TIMEOUT-1:0] timeouts_13 = tcp_13 ? timeouts[2*TIMEOUT-1:0] : {2{plain_13}};

    // Its token changes a flow, which marks it for the host and takes it to version 1.
    nf_flow_table #(
        .VALUE_BITS(`NF_NAT_FLOW_BITS), .META_BITS(DROP + 2), .DEPTH(DEPTH), .CHAINS(CHAINS), .CLASSES(2), .FIRST_VERSION(0)
    ) flows (
        .clk(clk), .rst(rst), .now(now), .ready(ready[1]), .wants_gap(flows_want_gap),
        .s_valid(valid_13), .s_slot(slot_13), .s_key(key_13), .s_time(time_13),
        .s_timeouts(token[13] ? {(2 * TIMEOUT) {1'b0}} : timeouts_13),
        .s_meta({drop_13, reverse_13, error_13}), .e_valid(valid_19), .e_meta({drop_19, reverse_19, error_19}),
        .m_valid(valid_20), .m_meta({drop_20, reverse_20, unused_meta}), .m_slot(slot_20), .m_key(key_20),
        .m_found(found_20), .m_barred(barred_20), .m_value(flow_20), .m_room(has_entry_20),
        .u_write(write_20), .u_value(written_20), .u_refresh(refresh_20), .u_class(class_20[0]), .u_changed(changed_20),
        .reg_addr(flows_addr), .reg_wdata(flows_wdata), .reg_write(flows_write), .reg_read(flows_read),
        .reg_rdata(flows_rdata), .reg_done(flows_done)
    );
    nf_delay #(.BITS(6), .CYCLES(5)) segment_to_18 (
        .clk(clk), .in({tcp_13, icmp_13, segment_13, reverse_13}), .out({tcp_18, icmp_18, segment_18, reverse_18})
    );
    nf_tcp_step #(.LEAD(2)) steps (
        .clk(clk), .rst(rst), .timeouts(timeouts),
        .e_tcp(tcp_18), .e_icmp(icmp_18), .e_segment(segment_18), .e_reverse(reverse_18),
        .opened_reverse(1'b0), .state(flow_20[`NF_NAT_FLOW_STATE]), .next_state(next_state_20),
        .next_class(next_class_20), .changes(steps_20), .stray(stray_20),
        .first_state(first_state_20), .first_class(first_class_20),
        .reg_addr(steps_addr), .reg_wdata(steps_wdata), .reg_write(steps_write), .reg_read(steps_read),
        .reg_rdata(steps_rdata), .reg_done(steps_done)
    );

    // Every forward packet asks for room to park in, before it is known to need any.
    wire has_cells_20, cell_freed;
    wire [`NF_USER_SLOT_BITS-1:0] freed_slot;
    wire parks_20;
    nf_delay #(.BITS(SLOT + CELLS), .CYCLES(5)) ask_at_18 (.clk(clk), .in({slot_13, cells_13}), .out({slot_18, cells_18}));
    nf_nat_quota #(.TOTAL(`NF_NAT_CELLS), .SLOT(SLOT)) quota (
        .clk(clk), .rst(rst), .ready(ready[2]), .ask_slot(slot_18), .ask_units(cells_18), .room(has_cells_20),
        .take(parks_20), .give(cell_freed), .give_slot(freed_slot[SLOT-1:0]), .free(free_cells)
    );

    // ---- Cycle 20: the verdict, and what becomes of the flow ----

    wire has_ticket_20;
    wire [NUMBER-1:0] new_number_20, token_number;
    wire [ENDPOINT-1:0] token_endpoint;
    wire [DROP-1:0] token_drop;

    wire waits_20 = flow_20[`NF_NAT_FLOW_WAITS];
    wire [NUMBER-1:0] number_20 = flow_20[NUMBER-1:0];

    // An error neither opens a flow nor moves it on.
    wire sound_19 = valid_19 && !token[18] && !token[19] && drop_19 == `NF_DROP_NONE;
    reg sound_20, moves_20, may_open_20, settles_20;
    reg [NUMBER-1:0] token_number_20;  // copies, so that the tickets need not lie near the table's loop
    reg [ENDPOINT-1:0] token_endpoint_20;
    always @(posedge clk) begin
        sound_20 <= sound_19;
        moves_20 <= sound_19 && !error_19;
        may_open_20 <= sound_19 && !error_19 && !reverse_19;
        // A refusal's token ends the flow, by giving it a timeout of zero.
        refresh_20 <= !token[19] || token_drop != `NF_DROP_NONE;
        // The scout's finding: the flow may have ended since it took the token's ticket, and even opened again.
        settles_20 <= token[19] && found_20 && waits_20 && number_20 == token_number_20;
        {token_number_20, token_endpoint_20} <= {token_number, token_endpoint};
    end

    // Kept, so that the table's loop does not go by way of the tickets and the quota.
    (* keep *) wire can_open_20, can_join_20;
    assign can_open_20 = may_open_20 && has_ticket_20 && has_cells_20;
    assign can_join_20 = !reverse_20 && has_cells_20;

    wire opens_20 = can_open_20 && !found_20 && has_entry_20;
    wire joins_20 = sound_20 && found_20 && waits_20 && can_join_20;
    wire passes_20 = sound_20 && found_20 && !waits_20 && !barred_20;
    assign parks_20 = opens_20 || joins_20;

    assign write_20 = !found_20 ? can_open_20 : settles_20 || moves_20 && !stray_20 && (waits_20 ? can_join_20 : !barred_20);
    assign class_20 = found_20 ? next_class_20 : first_class_20;
    assign changed_20 = token[20] || steps_20;
    assign written_20 = token[20] ? {1'b0, flow_20[`NF_NAT_FLOW_STATE], token_endpoint_20}
        : found_20 ? {waits_20, next_state_20, flow_20[ENDPOINT-1:0]}
        : {1'b1, first_state_20, {(ENDPOINT - NUMBER) {1'b0}}, new_number_20};

    reg [ENDPOINT-1:0] endpoint_21;
    reg [NUMBER-1:0] number_21;
    reg [DROP-1:0] drop_21;
    reg valid_21, stops_21, opens_21;
    always @(posedge clk) begin
        if (token[20]) drop_21 <= token_drop;
        else if (!sound_20) drop_21 <= drop_20;
        else if (passes_20 || parks_20) drop_21 <= `NF_DROP_NONE;
        else if (found_20 ? !waits_20 || reverse_20 : !may_open_20) drop_21 <= `NF_DROP_NO_BINDING;
        else drop_21 <= has_entry_20 ? `NF_DROP_PARKING_FULL : `NF_DROP_TABLE_FULL;

        endpoint_21 <= token[20] ? token_endpoint_20
            : reverse_20 ? `NF_NAT_ENDPOINT_PACK(key_20[`NF_HDR_KEY_SRC_PORT], key_20[`NF_HDR_KEY_SRC])
            : flow_20[ENDPOINT-1:0];
        number_21 <= token[20] ? token_number_20 : found_20 ? number_20 : new_number_20;
        {valid_21, stops_21, opens_21} <= {valid_20 && !token[19] && !rst, token[20] || parks_20, opens_20};
    end

    wire ticket_freed;
    wire [NUMBER-1:0] freed_number;
    wire [SLOT+`NF_USER_SLOT_BITS-1:0] wide_slot_20 = {{`NF_USER_SLOT_BITS{1'b0}}, slot_20};
    nf_nat_tickets tickets (
        .clk(clk), .rst(rst), .ready(ready[3]), .patience(patience), .can_open(has_ticket_20), .number(new_number_20),
        .open(opens_20), .open_slot(wide_slot_20[`NF_USER_SLOT_BITS-1:0]), .open_key(key_20),
        .m_event_data(m_event_data), .m_event_valid(m_event_valid), .m_event_ready(m_event_ready),
        .answer(answer), .answer_ticket(`NF_NAT_TICKET_PACK(answer_number, answer_serial)),
        .answer_endpoint(`NF_NAT_ENDPOINT_PACK(answer_port, answer_address)), .answer_drop(answer_drop),
        .answer_busy(answer_busy), .answer_taken(answer_taken),
        .token_wanted(token_wanted), .token_sent(token_sent), .token_decided(token[21]), .token_number(token_number),
        .token_slot(token_slot), .token_key(token_key), .token_endpoint(token_endpoint), .token_drop(token_drop),
        .freed(ticket_freed), .freed_number(freed_number)
    );

    // ---- Cycles 21 to 28: the way out ----

    wire [WIDTH-1:0] judged_data, going_data;
    wire [WIDTH/8-1:0] judged_keep, going_keep;
    wire [`NF_USER_BITS-1:0] judged_user, going_user;
    wire [`NF_NOTE_BITS-1:0] judged_note;
    wire [`NF_EDIT_BITS-1:0] going_edit;
    wire [ENDPOINT-1:0] going_endpoint;
    wire judged_valid, judged_ready, judged_last, going_valid, going_last, advance;

    // An ICMP error is held whole, for its checksum.
    nf_gate #(.WIDTH(WIDTH), .HOLD(`NF_MAX_FRAME), .USUAL_HOLD(192), .LATENCY(21), .NOTE_BITS(`NF_NOTE_BITS)) gate (
        .clk(clk), .rst(rst), .pause(pause),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tuser(s_axis_tuser),
        .s_axis_tvalid(yielding ? inserting : s_axis_tvalid), .s_axis_tready(gate_ready),
        .s_axis_tlast(s_axis_tlast || inserting),
        .verdict_valid(valid_21), .verdict_drop(drop_21), .verdict_label({`NF_USER_LABEL_BITS{1'b0}}),
        .verdict_note({token[21], opens_21, stops_21, number_21, endpoint_21, edit_21}),
        .m_axis_tdata(judged_data), .m_axis_tkeep(judged_keep), .m_axis_tvalid(judged_valid),
        .m_axis_tready(judged_ready), .m_axis_tlast(judged_last), .m_axis_tuser(judged_user), .m_note(judged_note)
    );
    nf_nat_parking #(.WIDTH(WIDTH)) parking (
        .clk(clk), .rst(rst), .ready(ready[4]),
        .s_data(judged_data), .s_keep(judged_keep), .s_valid(judged_valid), .s_ready(judged_ready), .s_last(judged_last),
        .s_user(judged_user), .s_note(judged_note),
        .m_data(going_data), .m_keep(going_keep), .m_valid(going_valid), .advance(advance), .m_last(going_last),
        .m_user(going_user), .m_edit(going_edit), .m_endpoint(going_endpoint),
        .cell_freed(cell_freed), .ticket_freed(ticket_freed), .freed_number(freed_number), .freed_slot(freed_slot)
    );
    nf_nat_rewrite #(.WIDTH(WIDTH)) rewrite (
        .clk(clk), .rst(rst), .s_data(going_data), .s_keep(going_keep), .s_valid(going_valid), .advance(advance),
        .s_last(going_last), .s_user(going_user), .s_edit(going_edit), .s_endpoint(going_endpoint),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser)
    );

    // `locate` and `place` have their key in the same bits of the registers' one buffer.
    wire unused = &{1'b0, locate_key, locate_slot, place_slot, place_row, user_6, user_8, token_slot, freed_slot,
                    wide_slot_20, class_20};
endmodule

`default_nettype wire
