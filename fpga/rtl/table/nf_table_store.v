// The table's pipeline: one read-modify-write a cycle, each seeing every write before it. A signal's suffix is its stage.
//
//   1, 2  hash            5  compare keys and times         7  the caller decides
//   3, 4  read            6  pick the entry, or a victim    8  write
//
// A slot owns entries up to its share. Any more are borrowed, and another slot that is under its share may evict them.
// A peek reads the entry whose number is in the key's low bits, and never writes.
`default_nettype none
`include "nf_flow_table.vh"

module nf_table_store #(
    parameter KEY_BITS = 110,  // with the slot on top
    parameter SLOT_BITS = 6,
    parameter PAYLOAD_BITS = 54,
    parameter DEPTH = 4096,
    parameter CLASSES = 4,
    parameter SEED_BITS = 160,
    parameter CLASS_BITS = CLASSES > 1 ? $clog2(CLASSES) : 1,
    parameter TIME = `NF_FLOW_TABLE_TIME_BITS,
    parameter TIMEOUT = `NF_FLOW_TABLE_TIMEOUT_BITS
) (
    input  wire                       clk,
    input  wire                       rst,
    output reg                        ready,
    input  wire [SEED_BITS-1:0]       seed,
    input  wire                       grant,
    input  wire [SLOT_BITS-1:0]       grant_slot,
    input  wire [$clog2(DEPTH):0]     grant_entries,

    input  wire                       s_valid,
    input  wire                       s_peek,
    input  wire [KEY_BITS-1:0]        s_key,
    input  wire [TIME-1:0]            s_time,
    input  wire [CLASSES*TIMEOUT-1:0] s_timeouts,

    output wire [KEY_BITS-1:0]        m_key,
    output reg                        m_used,     // the key has an entry, though it may have expired
    output reg                        m_found,
    output reg                        m_room,
    output wire [PAYLOAD_BITS-1:0]    m_payload,
    output wire [PAYLOAD_BITS-1:0]    m_earlier,  // sooner than m_payload, and the same unless m_spoilt
    output wire [TIME-1:0]            m_expires,
    output wire                       m_spoilt,   // of a peek: it must be repeated
    output wire                       m_unfair,   // the entry is owned and should be borrowed, or the reverse

    input  wire                       u_write,
    input  wire                       u_remove,
    input  wire                       u_settle,   // give the entry up, if its slot is over its share
    input  wire                       u_refresh,
    input  wire [CLASS_BITS-1:0]      u_class,
    input  wire [PAYLOAD_BITS-1:0]    u_payload
);
    localparam WAYS = `NF_FLOW_TABLE_WAYS;
    localparam WAY_BITS = $clog2(WAYS);
    localparam ROW_BITS = $clog2(DEPTH) - WAY_BITS;
    localparam ROWS = WAYS * ROW_BITS;
    localparam CLEAR_BITS = ROW_BITS > SLOT_BITS ? ROW_BITS : SLOT_BITS;
    localparam STATE_BITS = 2 + TIME + PAYLOAD_BITS;
    localparam USED = STATE_BITS - 1, OWNED = STATE_BITS - 2, EXPIRES = PAYLOAD_BITS;
    localparam [WAYS-1:0] NONE = 0, FIRST = 1;

    function [WAYS-1:0] lowest(input [WAYS-1:0] ways);
        integer w;
        reg seen;
        begin
            seen = 1'b0;
            for (w = 0; w < WAYS; w = w + 1) {seen, lowest[w]} = {seen || ways[w], !seen && ways[w]};
        end
    endfunction

    // What travels with an operation.
    reg [7:1] keyed, peek;
    reg [KEY_BITS-1:0] key1, key2, key3, key4, key5, key6, key7, key8;
    reg [TIME-1:0] time1, time2, time3, time4, time5, time6;
    reg [CLASSES*TIMEOUT-1:0] timeouts1, timeouts2, timeouts3, timeouts4;
    reg [CLASSES*TIME-1:0] ends5, ends6, ends7;  // by class: when the entry expires if this operation refreshes it
    reg [CLASSES-1:0] outlives6;                 // by class: a refresh by the operation just ahead lasts until time6
    reg [ROWS-1:0] rows4, rows5, rows6, rows7, rows8;
    reg [WAYS-1:0] peeked5;
    reg read3, read5;

    // The write bus.
    reg write8;
    reg [WAYS-1:0] way8;
    reg [STATE_BITS-1:0] state8;

    wire [ROWS-1:0] rows3;
    wire [KEY_BITS-1:0] peeked_key5;
    wire [WAYS-1:0] stale5, stale6, kept_way6, near_second6, near_ahead6, near_behind6, match6, used6, owned6, live6;
    wire [WAYS-1:0] lent6;
    wire [WAYS*SLOT_BITS-1:0] slots6;
    wire [STATE_BITS-1:0] read_state6, kept_state6;
    wire [2:1] same6;
    wire kept6, under6, over6;

    nf_table_hash #(.KEY_BITS(KEY_BITS), .ROW_BITS(ROW_BITS), .WAYS(WAYS), .SEED_BITS(SEED_BITS)) hash (
        .clk(clk), .seed(seed), .valid(keyed[1]), .key(key1), .fixed(peek[1]), .fixed_row(key1[WAY_BITS+:ROW_BITS]),
        .rows(rows3)
    );

    nf_table_ways #(
        .KEY_BITS(KEY_BITS), .SLOT_BITS(SLOT_BITS), .PAYLOAD_BITS(PAYLOAD_BITS), .ROW_BITS(ROW_BITS), .WAYS(WAYS)
    ) ways (
        .clk(clk), .write(write8 ? way8 : NONE), .write_rows(rows8), .write_key(key8), .write_state(state8),
        .read3(read3), .rows3(rows3), .read5(read5), .key5(key5), .time5(time5), .stale5(stale5), .peek5(peek[5]),
        .peeked5(peeked5), .peeked_key5(peeked_key5), .match6(match6), .used6(used6), .owned6(owned6), .live6(live6),
        .lent6(lent6), .slots6(slots6), .state6(read_state6)
    );

    nf_table_hazards #(.KEY_BITS(KEY_BITS), .STATE_BITS(STATE_BITS), .ROW_BITS(ROW_BITS), .WAYS(WAYS)) hazards (
        .clk(clk), .keyed(keyed[7:2]), .key2(key2), .key3(key3), .key4(key4), .key5(key5), .key6(key6), .key7(key7),
        .rows3(rows3), .rows4(rows4), .rows5(rows5), .rows7(rows7),
        .write(write8), .write_way(way8), .write_rows(rows8), .write_state(state8),
        .stale5(stale5), .stale6(stale6), .kept6(kept6), .kept_way6(kept_way6), .kept_state6(kept_state6),
        .same6(same6), .near_second6(near_second6), .near_ahead6(near_ahead6), .near_behind6(near_behind6)
    );

    integer c;
    always @(posedge clk) begin
        keyed <= rst ? 7'd0 : {keyed[6:1], s_valid && !s_peek};
        peek <= rst ? 7'd0 : {peek[6:1], s_valid && s_peek};
        {read3, read5} <= {keyed[2] || peek[2], keyed[4] || peek[4]};
        key1 <= s_key;
        key2 <= key1;
        key3 <= key2;
        key4 <= key3;
        key5 <= key4;
        key6 <= peek[5] ? peeked_key5 : key5;
        key7 <= key6;
        {time1, time2, time3, time4, time5, time6} <= {s_time, time1, time2, time3, time4, time5};
        {timeouts1, timeouts2, timeouts3, timeouts4} <= {s_timeouts, timeouts1, timeouts2, timeouts3};
        {rows4, rows5, rows6, rows7} <= {rows3, rows4, rows5, rows6};
        peeked5 <= peek[4] ? FIRST << key4[WAY_BITS-1:0] : NONE;
        for (c = 0; c < CLASSES; c = c + 1) begin
            ends5[c*TIME+:TIME] <= time4 + {{TIME - TIMEOUT{1'b0}}, timeouts4[c*TIMEOUT+:TIMEOUT]};
            outlives6[c] <= ends6[c*TIME+:TIME] > time5;
        end
        {ends6, ends7} <= {ends5, ends6};
    end

    // Stage 6. The key's entry is the one on the bus, or else one that was kept from it, or else the one that was read.
    wire from_bus = write8 && same6[2];
    wire [WAYS-1:0] stale = stale6 | (write8 ? way8 & near_second6 : NONE);
    wire [WAYS-1:0] matched = match6 & ~stale;
    wire placed6 = from_bus || kept6 || matched != NONE;
    wire has_entry6 = from_bus ? state8[USED] : kept6 ? kept_state6[USED] : matched != NONE;
    wire alive6 = from_bus ? state8[EXPIRES+:TIME] > time6 : kept6 ? kept_state6[EXPIRES+:TIME] > time6 : |(match6 & live6);

    // Neighbours cannot see each other's choice in time, so each keeps off the rows that the other may want.
    wire [WAYS-1:0] open = ~stale & ~near_ahead6 & ~(near_behind6 & used6);
    wire [WAYS-1:0] free6 = open & ~(used6 & live6);
    wire [WAYS-1:0] evictable6 = under6 ? open & lent6 : NONE;

    // Stage 7. If the operation just ahead wrote this key, its entry is on the bus.
    reg follows7, placed7, torn7, under7, over7;
    reg [WAYS-1:0] place7, free7, evictable7, owned7;
    reg [WAYS*SLOT_BITS-1:0] slots7;
    reg [STATE_BITS-1:0] state7;

    wire [STATE_BITS-1:0] state = follows7 ? state8 : state7;
    wire was_owned = placed7 && state[OWNED];
    wire writes = keyed[7] && u_write && m_room;
    wire followed = writes && same6[1];
    wire refreshes = u_refresh || !m_found;
    wire owns = !u_remove && (was_owned ? !(u_settle && over7) : under7);
    wire [CLASS_BITS-1:0] timer = CLASSES > 1 ? u_class : {CLASS_BITS{1'b0}};

    reg [TIME-1:0] renewed;
    integer t;
    always @* begin
        renewed = ends7[TIME-1:0];
        for (t = 1; t < CLASSES; t = t + 1) if (timer == t[CLASS_BITS-1:0]) renewed = ends7[t*TIME+:TIME];
    end

    assign m_key = key7;
    assign m_payload = state[PAYLOAD_BITS-1:0];
    assign m_earlier = state7[PAYLOAD_BITS-1:0];
    assign m_expires = state[EXPIRES+:TIME];
    assign m_spoilt = follows7 || torn7;
    assign m_unfair = state[OWNED] ? over7 : under7;

    always @(posedge clk) begin
        follows7 <= followed;
        placed7 <= followed || placed6;
        m_room <= followed || placed6 || (free6 | evictable6) != NONE;
        m_used <= followed ? !u_remove : has_entry6;
        m_found <= followed ? !u_remove && (refreshes ? outlives6[timer] : alive6) : has_entry6 && alive6;
        place7 <= from_bus ? way8 : kept6 ? kept_way6 : matched;
        state7 <= from_bus ? state8 : kept6 ? kept_state6 : read_state6;
        torn7 <= peek[6] && stale6 != NONE;
        {free7, evictable7, owned7, slots7, under7, over7} <= {free6, evictable6, owned6, slots6, under6, over6};
    end

    // Stage 8. After a reset, the bus empties a row of every way in each cycle.
    reg [CLEAR_BITS:0] cleared;
    reg placed8, was_owned8;
    reg [WAYS-1:0] owned8;
    reg [WAYS*SLOT_BITS-1:0] slots8;
    reg [SLOT_BITS-1:0] victim_slot;

    wire clearing = !cleared[CLEAR_BITS];
    wire [SLOT_BITS-1:0] slot8 = key8[KEY_BITS-1-:SLOT_BITS];
    wire unused = &{1'b0, peek[7], state[USED]};

    always @(posedge clk) begin
        if (clearing) cleared <= cleared + 1'b1;
        ready <= !clearing;
        write8 <= writes || clearing;
        way8 <= clearing ? ~NONE : follows7 ? way8 : placed7 ? place7 : free7 != NONE ? lowest(free7) : lowest(evictable7);
        rows8 <= clearing ? {WAYS{cleared[ROW_BITS-1:0]}} : rows7;
        key8 <= key7;
        state8 <= {!clearing && !u_remove, !clearing && owns, refreshes ? renewed : m_expires, u_payload};
        {placed8, was_owned8, owned8, slots8} <= {placed7, was_owned, owned7, slots7};
        if (rst) {cleared, ready} <= 0;
    end

    integer w;
    always @* begin
        victim_slot = 0;
        for (w = 0; w < WAYS; w = w + 1) if (way8[w]) victim_slot = victim_slot | slots8[w*SLOT_BITS+:SLOT_BITS];
    end

    nf_table_shares #(.SLOT_BITS(SLOT_BITS), .COUNT_BITS($clog2(DEPTH) + 1)) books (
        .clk(clk), .clear(!ready), .clear_slot(cleared[SLOT_BITS-1:0]),
        .grant(grant), .grant_slot(grant_slot), .grant_entries(grant_entries),
        .gain(write8 && state8[OWNED] && !was_owned8), .gain_slot(slot8),
        .loss(write8 && (placed8 ? was_owned8 && !state8[OWNED] : |(way8 & owned8))),
        .loss_slot(placed8 ? slot8 : victim_slot),
        .slot(key3[KEY_BITS-1-:SLOT_BITS]), .under(under6), .over(over6)
    );
endmodule

`default_nettype wire
