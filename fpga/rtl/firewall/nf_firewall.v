// The stateful firewall: parser, queue, then the flow table beside the rules, and a verdict for the gate.
`default_nettype none
`include "nf_header.vh"
`include "nf_firewall.vh"
`include "nf_flow_table.vh"
`include "nf_tcp_step.vh"

module nf_firewall #(
    parameter WIDTH = 512,
    parameter DEPTH = 4096,
    parameter CHAINS = 64
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [47:0]               now,

    input  wire [WIDTH-1:0]          s_axis_tdata,
    input  wire [WIDTH/8-1:0]        s_axis_tkeep,
    input  wire                      s_axis_tvalid,
    output wire                      s_axis_tready,
    input  wire                      s_axis_tlast,
    input  wire [`NF_USER_BITS-1:0]  s_axis_tuser,

    output wire [WIDTH-1:0]          m_axis_tdata,
    output wire [WIDTH/8-1:0]        m_axis_tkeep,
    output wire                      m_axis_tvalid,
    input  wire                      m_axis_tready,
    output wire                      m_axis_tlast,
    output wire [`NF_USER_BITS-1:0]  m_axis_tuser,

    input  wire [15:0]               reg_addr,
    input  wire [31:0]               reg_wdata,
    input  wire                      reg_write,
    input  wire                      reg_read,
    output wire [31:0]               reg_rdata,
    output wire                      reg_done,

    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire                      m_event_valid,
    input  wire                      m_event_ready
);
    localparam SLOT = CHAINS > 1 ? $clog2(CHAINS) : 1;
    localparam TIME = `NF_USER_TIME_BITS, DROP = `NF_DROP_BITS, KEY = 104, TIMEOUT = `NF_FLOW_TABLE_TIMEOUT_BITS;
    // Every list may waste a row, and the host needs room for all of them twice.
    localparam ROW = $clog2(2 * (`NF_FIREWALL_MAX_RULES / `NF_FIREWALL_LANES + 2 * CHAINS)), MORE = 8;
    localparam INDEX = 5, LATENCY = 20;
    localparam FACTS = DROP + 9;  // {refusal, segment, icmp, request, reply, error, reverse, tcp}

    // ---- Registers ----

    wire [`NF_FIREWALL_LOAD_BITS-1:0] load;
    wire [2:0] load_lane;
    wire [7:0] lists_slot;
    wire [10:0] forward_first, reverse_first;
    wire [MORE-1:0] forward_more, reverse_more;
    wire [15:0] tcp_addr, flows_addr;
    wire [31:0] tcp_wdata, tcp_rdata, flows_wdata, flows_rdata;
    wire loading, listing, settling, tcp_write, tcp_read, tcp_done, flows_write, flows_read, flows_done;

    nf_firewall_registers #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done),
        .load_index(load_lane), .load_write(loading), .load_wdata(load), .load_done(1'b1),
        .lists_slot(lists_slot), .lists_forward_first(forward_first), .lists_forward_more(forward_more),
        .lists_reverse_first(reverse_first), .lists_reverse_more(reverse_more), .lists_start(listing),
        .lists_done(1'b1), .settling(settling),
        .tcp_addr(tcp_addr), .tcp_wdata(tcp_wdata), .tcp_write(tcp_write), .tcp_read(tcp_read), .tcp_rdata(tcp_rdata),
        .tcp_done(tcp_done),
        .flows_addr(flows_addr), .flows_wdata(flows_wdata), .flows_write(flows_write), .flows_read(flows_read),
        .flows_rdata(flows_rdata), .flows_done(flows_done)
    );

    // ---- What the packet is, and which list of rules it would meet ----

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

    (* ram_style = "distributed" *) reg [2*(MORE+ROW)-1:0] directory [0:(1<<SLOT)-1];
    reg [MORE+ROW-1:0] forward_list, reverse_list, list;
    reg listed_reverse;

    always @(posedge clk) begin
        if (listing)
            directory[lists_slot[SLOT-1:0]] <= {reverse_more, reverse_first[ROW-1:0], forward_more, forward_first[ROW-1:0]};
        {reverse_list, forward_list} <= directory[early_user[`NF_USER_SLOT_LOW+:SLOT]];
        listed_reverse <= early_user[`NF_USER_REVERSE];
        list <= listed_reverse ? reverse_list : forward_list;
    end

    wire [DROP-1:0] refusal = fault != `NF_DROP_NONE ? fault
        : header[`NF_HDR_FRAGMENT] ? `NF_DROP_FRAGMENT
        : header[`NF_HDR_UNREADABLE] ? `NF_DROP_UNREADABLE
        : header[`NF_HDR_BAD_TCP_FLAGS] ? `NF_DROP_BAD_TCP_FLAGS : `NF_DROP_NONE;
    wire icmp = header[`NF_HDR_KEY_PROTO] == 8'd1;
    wire brief = icmp || header[`NF_HDR_KEY_PROTO] == 8'd58;  // ICMPv6's number has ICMP's timeout, as on a server
    wire [FACTS-1:0] facts = {
        refusal, header[`NF_HDR_SEGMENT], icmp, header[`NF_HDR_ICMP_REQUEST], header[`NF_HDR_ICMP_REPLY],
        header[`NF_HDR_ICMP_ERROR], user[`NF_USER_REVERSE], header[`NF_HDR_TCP]
    };

    // ---- The queue, the rules and the table ----

    wire [`NF_HDR_KEY] s_key, m_key;
    wire [SLOT-1:0] s_slot, m_slot;
    wire [TIME-1:0] s_time;
    wire [FACTS-1:0] s_facts, e_facts;
    wire [INDEX-1:0] s_index, e_index;
    wire [ROW-1:0] row;
    wire [4*TIMEOUT-1:0] timeouts;
    wire [FACTS+INDEX+1:0] m_meta;
    wire [3:0] value, next_value;
    wire s_valid, s_round, s_complete, e_valid, e_round, e_complete, e_matched, e_allowed, m_valid;
    wire row_first, matched, allowed, ready, wants_gap, found, barred, room, write, changed, s_brief, transitory;

    reg [INDEX-1:0] index, wanting_index;
    reg [DROP-1:0] verdict;
    reg judged, deferred, wanting;

    nf_firewall_queue #(.BITS(1 + FACTS + TIME + SLOT + KEY), .INDEX(INDEX), .ROW_BITS(ROW), .MORE_BITS(MORE)) queue (
        .clk(clk), .rst(rst), .pause(wants_gap), .s_valid(parsed),
        .s_data({brief, facts, user[`NF_USER_TIME], user[`NF_USER_SLOT_LOW+:SLOT], header[`NF_HDR_KEY]}),
        .s_first(list[ROW-1:0]), .s_more(list[ROW+:MORE]), .row(row), .row_first(row_first), .matched(matched),
        .m_valid(s_valid), .m_data({s_brief, s_facts, s_time, s_slot, s_key}), .m_index(s_index), .m_round(s_round),
        .m_complete(s_complete), .judged(judged), .deferred(deferred), .wanting(wanting), .wanting_index(wanting_index),
        .fence(listing), .fenced(settling)
    );

    nf_firewall_rules #(.ROW_BITS(ROW)) rules (
        .clk(clk), .write(loading), .write_row(load[`NF_FIREWALL_LOAD_ROW_LOW+:ROW]), .write_lane(load_lane),
        .write_rule(load[`NF_FIREWALL_RULE_BITS-1:0]), .row(row), .row_first(row_first), .key(s_key),
        .matched(matched), .allowed(allowed)
    );
    nf_delay #(.BITS(2), .CYCLES(2)) ruling (.clk(clk), .in({matched, allowed}), .out({e_matched, e_allowed}));

    // Only TCP's timer depends on the flow's state. Choosing the others now shortens the loop through that state.
    wire [TIMEOUT-1:0] plain = s_brief ? timeouts[`NF_TCP_STEP_TIMER_ICMP*TIMEOUT+:TIMEOUT]
                                       : timeouts[`NF_TCP_STEP_TIMER_OTHER*TIMEOUT+:TIMEOUT];
    wire [2*TIMEOUT-1:0] s_timeouts = s_facts[0] ? timeouts[2*TIMEOUT-1:0] : {2{plain}};

    nf_flow_table #(.VALUE_BITS(4), .META_BITS(FACTS + INDEX + 2), .DEPTH(DEPTH), .CHAINS(CHAINS), .CLASSES(2)) flows (
        .clk(clk), .rst(rst), .now(now), .ready(ready), .wants_gap(wants_gap),
        .s_valid(s_valid), .s_slot(s_slot), .s_key(s_key), .s_time(s_time), .s_timeouts(s_timeouts),
        .s_meta({s_facts, s_index, s_round, s_complete}),
        .e_valid(e_valid), .e_meta({e_facts, e_index, e_round, e_complete}),
        .m_valid(m_valid), .m_meta(m_meta), .m_slot(m_slot), .m_key(m_key),
        .m_found(found), .m_barred(barred), .m_value(value), .m_room(room),
        .u_write(write), .u_value(next_value), .u_refresh(1'b1), .u_class(transitory), .u_changed(changed),
        .reg_addr(flows_addr), .reg_wdata(flows_wdata), .reg_write(flows_write), .reg_read(flows_read),
        .reg_rdata(flows_rdata), .reg_done(flows_done)
    );

    // ---- The verdict. What depends on the packet alone is worked out a cycle early ----

    wire [DROP-1:0] e_refusal;
    wire [2:0] e_segment, segment, state, stepped_state, first_state;
    wire [1:0] stepped_class, first_class;
    wire e_tcp, e_icmp, e_request, e_reply, e_error, e_reverse, opened_reverse, stray_segment, changes;
    wire step_tcp, step_icmp, step_reverse;

    assign {e_refusal, e_segment, e_icmp, e_request, e_reply, e_error, e_reverse, e_tcp} = e_facts;
    assign {opened_reverse, state} = value;

    nf_delay #(.BITS(6), .CYCLES(5)) to_step (
        .clk(clk), .in({s_facts[8:5], s_facts[1:0]}), .out({segment, step_icmp, step_reverse, step_tcp})
    );
    nf_tcp_step #(.LEAD(2)) steps (
        .clk(clk), .rst(rst), .timeouts(timeouts),
        .e_tcp(step_tcp), .e_icmp(step_icmp), .e_segment(segment), .e_reverse(step_reverse),
        .opened_reverse(opened_reverse), .state(state), .next_state(stepped_state), .next_class(stepped_class),
        .changes(changes), .stray(stray_segment), .first_state(first_state), .first_class(first_class),
        .reg_addr(tcp_addr), .reg_wdata(tcp_wdata), .reg_write(tcp_write), .reg_read(tcp_read), .reg_rdata(tcp_rdata),
        .reg_done(tcp_done)
    );

    reg [DROP-1:0] refused;
    reg [1:0] stray_query;  // by opened_reverse
    reg round, live, ordinary, error, reverse, undecided, permitted, opens;

    wire stray = stray_segment || stray_query[opened_reverse];
    wire follows = found && !stray;
    wire blocked = found && barred;
    wire wants_rows = ordinary && undecided && !follows && !blocked;
    wire defers = live && wants_rows;

    assign write = live && ordinary && !blocked && (follows || opens);
    assign next_value = follows ? {opened_reverse, stepped_state} : {reverse, first_state};
    assign transitory = found && !stray_segment ? stepped_class[0] : first_class[0];
    assign changed = stray || changes;

    always @(posedge clk) begin
        {refused, error, reverse, index} <= {e_refusal, e_error, e_reverse, e_index};
        ordinary <= e_refusal == `NF_DROP_NONE && !e_error;
        undecided <= !e_matched && !e_complete;
        permitted <= e_allowed;
        opens <= e_allowed && (!e_icmp || e_request);  // nothing answers other ICMP
        stray_query <= !e_icmp ? 2'b00 : e_reverse ? ~{e_request, e_reply} : ~{e_reply, e_request};

        // The packets behind a deferred one are of its round, and will come again.
        live <= e_valid && e_round == round && !defers;
        round <= round != defers;
        {judged, deferred, wanting, wanting_index} <= {live && !defers, defers, m_valid && wants_rows, index};

        if (refused != `NF_DROP_NONE) verdict <= refused;
        else if (blocked) verdict <= `NF_DROP_DENIED;
        else if (error) verdict <= found ? `NF_DROP_NONE : `NF_DROP_UNRELATED_ERROR;
        else if (follows) verdict <= `NF_DROP_NONE;
        else if (!permitted) verdict <= `NF_DROP_DENIED;
        else verdict <= opens && !room ? `NF_DROP_TABLE_FULL : `NF_DROP_NONE;

        if (rst) {round, live, judged, deferred} <= 0;
    end

    wire note;
    wire unused = &{1'b0, load, lists_slot, forward_first, reverse_first, header, user, early_valid, early_key,
                    early_user, m_meta, m_slot, m_key, stepped_class, first_class, note, m_event_ready,
                    e_segment, e_tcp};

    nf_gate #(.WIDTH(WIDTH), .LATENCY(LATENCY)) gate (
        .clk(clk), .rst(rst), .pause(!ready),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .verdict_valid(judged), .verdict_drop(verdict), .verdict_label(4'd0), .verdict_note(1'b0),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser), .m_note(note)
    );

    assign {m_event_valid, m_event_data} = 0;
endmodule

`default_nettype wire
