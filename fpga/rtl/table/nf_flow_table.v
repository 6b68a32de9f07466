// A table of flows in block RAM, which chains share. docs/internals/fpga-cores.md has its design and promises.
//
// It takes an operation in any cycle once `ready`. Six cycles later e_ repeats its meta, and in the seventh m_ says what
// it met. The core answers on u_ in that same cycle, and the very next operation sees the result.
`default_nettype none
`include "nf_flow_table.vh"

module nf_flow_table #(
    parameter KEY_BITS = 104,   // at most 104
    parameter VALUE_BITS = 4,   // at most 64
    parameter META_BITS = 1,
    parameter DEPTH = 4096,     // a power of two, from 32
    parameter CHAINS = 64,
    parameter CLASSES = 4,      // of timeout
    parameter FIRST_VERSION = 1,
    parameter SLOT_BITS = CHAINS > 1 ? $clog2(CHAINS) : 1,
    parameter CLASS_BITS = CLASSES > 1 ? $clog2(CLASSES) : 1,
    parameter TIME = `NF_FLOW_TABLE_TIME_BITS,
    parameter TIMEOUT = `NF_FLOW_TABLE_TIMEOUT_BITS
) (
    input  wire                       clk,
    input  wire                       rst,
    input  wire [TIME-1:0]            now,
    output wire                       ready,
    output wire                       wants_gap,   // the host has waited long for a cycle with no s_valid

    input  wire                       s_valid,
    input  wire [SLOT_BITS-1:0]       s_slot,
    input  wire [KEY_BITS-1:0]        s_key,
    input  wire [TIME-1:0]            s_time,
    input  wire [CLASSES*TIMEOUT-1:0] s_timeouts,  // microseconds, with class 0 lowest
    input  wire [META_BITS-1:0]       s_meta,

    output wire                       e_valid,
    output wire [META_BITS-1:0]       e_meta,
    output wire                       m_valid,
    output wire [META_BITS-1:0]       m_meta,
    output wire [SLOT_BITS-1:0]       m_slot,
    output wire [KEY_BITS-1:0]        m_key,
    output wire                       m_found,     // and live at s_time
    output wire                       m_barred,    // this and m_value are rubbish unless m_found
    output wire [VALUE_BITS-1:0]      m_value,
    output wire                       m_room,      // a write would find a place

    input  wire                       u_write,     // update the flow, or open it
    input  wire [VALUE_BITS-1:0]      u_value,
    input  wire                       u_refresh,   // restart its timer. Opening always does
    input  wire [CLASS_BITS-1:0]      u_class,
    input  wire                       u_changed,   // raise its version

    input  wire [15:0]                reg_addr,
    input  wire [31:0]                reg_wdata,
    input  wire                       reg_write,
    input  wire                       reg_read,
    output wire [31:0]                reg_rdata,
    output wire                       reg_done
);
    localparam INDEX = $clog2(DEPTH);
    localparam KEY = SLOT_BITS + KEY_BITS;
    localparam VERSION = `NF_FLOW_TABLE_ENTRY_VERSION_BITS, NOTE = `NF_FLOW_TABLE_ENTRY_NOTE_BITS;
    localparam MARK = `NF_FLOW_TABLE_MARK_BITS;
    localparam PAYLOAD = 1 + MARK + NOTE + VERSION + VALUE_BITS;  // {barred, mark, note, version, value}
    localparam AT_NOTE = VALUE_BITS + VERSION, AT_MARK = AT_NOTE + NOTE;
    localparam ACTION = `NF_FLOW_TABLE_ACTION_BITS;
    localparam WIDE_KEY = `NF_FLOW_TABLE_ENTRY_KEY_BITS, WIDE_VALUE = `NF_FLOW_TABLE_ENTRY_VALUE_BITS;

    wire [159:0] seed;
    wire share_start, order_start, walk_start, order_barred, since_enabled, done, found, full;
    wire [7:0] share_slot, order_slot, walk_slot;
    wire [23:0] share_entries;
    wire [WIDE_KEY-1:0] order_key;
    wire [WIDE_VALUE-1:0] order_value;
    wire [VERSION-1:0] order_version;
    wire [NOTE-1:0] order_note;
    wire [ACTION-1:0] order_action, action;
    wire [TIMEOUT-1:0] order_lifetime;
    wire [`NF_FLOW_TABLE_ERRAND_BITS-1:0] walk_errand;
    wire [21:0] walk_first;
    wire [INDEX:0] next;
    wire [11:0] tally;
    wire [KEY-1:0] met_key, walker_key;
    wire [PAYLOAD-1:0] met_payload, payload, earlier;
    wire [TIME-1:0] moment, expires, met_expires;
    wire [MARK-1:0] mark, since_mark;
    wire request, peeking, round, used, spoilt, unfair;

    // The registers are as wide as the widest table.
    wire [WIDE_KEY+KEY_BITS-1:0] wide_key = {{WIDE_KEY{1'b0}}, met_key[KEY_BITS-1:0]};
    wire [SLOT_BITS+7:0] wide_slot = {8'd0, met_key[KEY-1:KEY_BITS]};
    wire [WIDE_VALUE+VALUE_BITS-1:0] wide_value = {{WIDE_VALUE{1'b0}}, met_payload[VALUE_BITS-1:0]};
    wire [INDEX+22:0] wide_next = {22'd0, next};
    wire unused = &{1'b0, share_slot, share_entries, order_slot, order_key, order_value, walk_slot, walk_first, earlier,
                    wide_key, wide_slot, wide_value, wide_next, met_payload[AT_MARK+:MARK]};

    nf_flow_table_registers registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done), .seed(seed),
        .mark(mark), .since_mark(since_mark), .since_enabled(since_enabled),
        .share_slot(share_slot), .share_entries(share_entries), .share_start(share_start), .share_done(1'b1),
        .order_key(order_key), .order_slot(order_slot), .order_value(order_value), .order_version(order_version),
        .order_note(order_note), .order_barred(order_barred), .order_action(order_action),
        .order_lifetime(order_lifetime), .order_start(order_start), .order_done(done),
        .walk_errand(walk_errand), .walk_slot(walk_slot), .walk_first(walk_first), .walk_start(walk_start),
        .walk_done(done), .outcome_next(wide_next[21:0]), .outcome_found(found), .outcome_full(full), .tally(tally),
        .met_key(wide_key[WIDE_KEY-1:0]), .met_slot(wide_slot[7:0]), .met_value(wide_value[WIDE_VALUE-1:0]),
        .met_version(met_payload[VALUE_BITS+:VERSION]), .met_note(met_payload[AT_NOTE+:NOTE]),
        .met_barred(met_payload[PAYLOAD-1]), .met_expires(met_expires)
    );

    // By stage: whose operation it is. The walker's action holds until its operation is answered.
    reg [7:1] packets, walks, peeks, rounds;
    reg putting, deleting, barring, tending;

    wire granted = request && !s_valid;
    wire [MARK-1:0] past_mark = earlier[AT_MARK+:MARK] - since_mark, age = mark - earlier[AT_MARK+:MARK];

    assign {e_valid, m_valid} = {packets[6], packets[7]};

    nf_delay #(.BITS(META_BITS), .CYCLES(6)) to_early (.clk(clk), .in(s_meta), .out(e_meta));
    nf_delay #(.BITS(META_BITS), .CYCLES(1)) to_answer (.clk(clk), .in(e_meta), .out(m_meta));

    always @(posedge clk) begin
        packets <= rst ? 7'd0 : {packets[6:1], s_valid};
        walks <= rst ? 7'd0 : {walks[6:1], granted};
        {peeks, rounds} <= {peeks[6:1], peeking, rounds[6:1], round};
        {putting, deleting, barring, tending} <= walks[6] && !peeks[6] ? {
            action == `NF_FLOW_TABLE_ACTION_PUT, action == `NF_FLOW_TABLE_ACTION_DELETE,
            action == `NF_FLOW_TABLE_ACTION_BAR, action == `NF_FLOW_TABLE_ACTION_TEND
        } : 4'd0;
    end

    nf_table_walker #(.KEY_BITS(KEY), .SLOT_BITS(SLOT_BITS), .STATE_BITS(TIME + PAYLOAD), .DEPTH(DEPTH)) walker (
        .clk(clk), .rst(rst), .ready(ready), .now(now), .packet(s_valid), .packet_time(s_time),
        .order_start(order_start), .order_action(order_action),
        .order_key({order_slot[SLOT_BITS-1:0], order_key[KEY_BITS-1:0]}),
        .walk_start(walk_start), .walk_errand(walk_errand), .walk_slot(walk_slot[SLOT_BITS-1:0]),
        .walk_first(walk_first[INDEX-1:0]), .done(done), .next(next), .tally(tally), .found(found), .full(full),
        .met_key(met_key), .met_state({met_expires, met_payload}),
        .request(request), .granted(granted), .wants_gap(wants_gap), .peeking(peeking), .round(round), .action(action),
        .key(walker_key), .moment(moment),
        .m_valid(walks[7]), .m_peek(peeks[7]), .m_round(rounds[7]), .m_again(spoilt && (peeks[7] || putting)),
        .m_used(used), .m_found(m_found), .m_room(m_room), .m_key({m_slot, m_key}),
        .m_recent(!since_enabled || !(past_mark[MARK-1] || age[MARK-1])), .m_state({expires, payload})
    );

    // Stage 7: the core's answer, or the one that the walker's action calls for.
    wire [VERSION-1:0] version = payload[VALUE_BITS+:VERSION];
    wire [NOTE-1:0] note = payload[AT_NOTE+:NOTE];
    wire newer = order_version > earlier[VALUE_BITS+:VERSION];
    wire removes = deleting || (tending && !m_found);
    wire walker_writes = (putting && !spoilt && (newer || !m_found)) || (removes && used)
        || (m_found && (barring || (tending && unfair)));
    wire [PAYLOAD-1:0] from_walker = putting
        ? {order_barred, mark, order_note, order_version, order_value[VALUE_BITS-1:0]}
        : {barring ? order_barred : m_barred, payload[PAYLOAD-2:0]};
    wire [PAYLOAD-1:0] from_core = !m_found ? {1'b0, mark, {NOTE{1'b0}}, FIRST_VERSION[VERSION-1:0], u_value}
        : u_changed ? {m_barred, mark, note, version + 1'b1, u_value} : {payload[PAYLOAD-1:VALUE_BITS], u_value};

    reg [CLASSES*TIMEOUT-1:0] timeouts;
    always @* begin
        timeouts = s_timeouts;
        if (!s_valid) timeouts[TIMEOUT-1:0] = order_lifetime;
    end

    assign {m_barred, m_value} = {payload[PAYLOAD-1], payload[VALUE_BITS-1:0]};

    nf_table_store #(
        .KEY_BITS(KEY), .SLOT_BITS(SLOT_BITS), .PAYLOAD_BITS(PAYLOAD), .DEPTH(DEPTH), .CLASSES(CLASSES)
    ) store (
        .clk(clk), .rst(rst), .ready(ready), .seed(seed),
        .grant(share_start), .grant_slot(share_slot[SLOT_BITS-1:0]), .grant_entries(share_entries[INDEX:0]),
        .s_valid(s_valid || request), .s_peek(peeking && !s_valid), .s_key(s_valid ? {s_slot, s_key} : walker_key),
        .s_time(s_valid ? s_time : moment), .s_timeouts(timeouts),
        .m_key({m_slot, m_key}), .m_used(used), .m_found(m_found), .m_room(m_room), .m_payload(payload),
        .m_earlier(earlier), .m_expires(expires), .m_spoilt(spoilt), .m_unfair(unfair),
        .u_write(m_valid ? u_write : walker_writes), .u_remove(removes), .u_settle(tending),
        .u_refresh(m_valid ? u_refresh : putting), .u_class(m_valid ? u_class : {CLASS_BITS{1'b0}}),
        .u_payload(m_valid ? from_core : from_walker)
    );
endmodule

`default_nettype wire
