// Runs the host's orders and walks, and between them sweeps the table, using only the cycles that packets leave.
//
// A walk peeks at one entry a cycle. When it meets one to act on, it abandons the peeks behind that, and sends an
// operation by key, which the pipeline orders with the packets like any other.
`default_nettype none
`include "nf_flow_table.vh"

module nf_table_walker #(
    parameter KEY_BITS = 110,  // with the slot on top
    parameter SLOT_BITS = 6,
    parameter STATE_BITS = 102,
    parameter DEPTH = 4096,
    parameter INDEX = $clog2(DEPTH),
    parameter TIME = `NF_FLOW_TABLE_TIME_BITS,
    parameter ACTION = `NF_FLOW_TABLE_ACTION_BITS,
    parameter ERRAND = `NF_FLOW_TABLE_ERRAND_BITS
) (
    input  wire                    clk,
    input  wire                    rst,
    input  wire                    ready,
    input  wire [TIME-1:0]         now,
    input  wire                    packet,
    input  wire [TIME-1:0]         packet_time,

    input  wire                    order_start,
    input  wire [ACTION-1:0]       order_action,
    input  wire [KEY_BITS-1:0]     order_key,
    input  wire                    walk_start,
    input  wire [ERRAND-1:0]       walk_errand,
    input  wire [SLOT_BITS-1:0]    walk_slot,
    input  wire [INDEX-1:0]        walk_first,
    output reg                     done,
    output reg  [INDEX:0]          next,
    output reg  [11:0]             tally,
    output reg                     found,
    output reg                     full,
    output reg  [KEY_BITS-1:0]     met_key,
    output reg  [STATE_BITS-1:0]   met_state,

    output wire                    request,
    input  wire                    granted,
    output reg                     wants_gap,
    output wire                    peeking,
    output reg                     round,  // comes back with a peek. One from an earlier round was abandoned
    output reg  [ACTION-1:0]       action,
    output wire [KEY_BITS-1:0]     key,
    output reg  [TIME-1:0]         moment,

    input  wire                    m_valid,
    input  wire                    m_peek,
    input  wire                    m_round,
    input  wire                    m_again,
    input  wire                    m_used,
    input  wire                    m_found,
    input  wire                    m_room,
    input  wire [KEY_BITS-1:0]     m_key,
    input  wire                    m_recent,  // it has changed since the host's mark
    input  wire [STATE_BITS-1:0]   m_state
);
    localparam [2:0] IDLE = 0, SCAN = 1, ASK = 2, WAIT = 3, FINISH = 4;
    localparam STINT = 10, PATIENCE = 7, PACE = 5;  // each is a power of two, in cycles

    reg [2:0] step;
    reg ordered, walking, sweeping, insisting;
    reg [ERRAND-1:0] errand;
    reg [INDEX:0] issued, seen;
    reg [INDEX-1:0] swept;
    reg [KEY_BITS-1:0] target;
    reg [STINT:0] spent;
    reg [PATIENCE:0] waited;

    // A packet on its way here may be older than `now`. So the sweep goes by the last packet's time, and by the clock
    // only when none has come for a stint.
    reg [STINT-1:0] ticks;
    reg [TIME-1:0] recent, past;

    // The store's answer, a cycle later.
    reg r_valid, r_peek, r_round, r_again, r_wanted, r_found, r_room;
    reg [KEY_BITS-1:0] r_key;
    reg [STATE_BITS-1:0] r_state;

    wire hosted = ordered || walking;
    wire tired = sweeping || spent[STINT];
    wire peeked = r_valid && r_peek && r_round == round;
    wire answered = r_valid && !r_peek;
    wire stops = r_wanted && errand != `NF_FLOW_TABLE_ERRAND_COUNT;

    assign peeking = step == SCAN;
    assign request = step == ASK || (peeking && !issued[INDEX]);
    assign key = {target[KEY_BITS-1:INDEX], peeking ? issued[INDEX-1:0] : target[INDEX-1:0]};

    always @(posedge clk) begin
        {r_valid, r_peek, r_round, r_again, r_found, r_room} <= {m_valid, m_peek, m_round, m_again, m_found, m_room};
        {r_key, r_state} <= {m_key, m_state};
        r_wanted <= errand == `NF_FLOW_TABLE_ERRAND_TEND ? m_used
            : m_key[KEY_BITS-1-:SLOT_BITS] == walk_slot && (errand == `NF_FLOW_TABLE_ERRAND_CLEAR ? m_used
                : m_found && (m_recent || errand != `NF_FLOW_TABLE_ERRAND_FIND));

        ticks <= ticks + 1'b1;
        if (ticks == 0) {recent, past} <= {now, recent};
        if (packet) recent <= packet_time;
        moment <= sweeping ? past : now;

        if (!spent[STINT]) spent <= spent + 1'b1;
        if (granted || !request) waited <= 0;
        else if (!waited[PATIENCE]) waited <= waited + 1'b1;
        wants_gap <= hosted && (waited[PATIENCE] || insisting);

        // The host reads these only after `done`, so they may follow every answer until then.
        if (!sweeping && (step == SCAN || step == WAIT))
            {found, full, met_key, met_state} <= {r_found && (r_wanted || !r_peek), !r_room, r_key, r_state};

        done <= 1'b0;
        case (step)
            IDLE: begin
                {spent, insisting, sweeping} <= {{STINT + 2{1'b0}}, !hosted};
                {target, action} <= {order_key, order_action};
                errand <= walking ? walk_errand : `NF_FLOW_TABLE_ERRAND_TEND;
                {issued, seen} <= {2{1'b0, walking ? walk_first : swept}};
                if (walking) tally <= 0;
                // `moment` follows `sweeping`, so a job starts only when that has settled.
                if (ready && sweeping != hosted && (hosted || ticks[PACE-1:0] == 0)) step <= ordered ? ASK : SCAN;
            end
            SCAN: begin
                if (granted) issued <= issued + 1'b1;
                target <= r_key;
                action <= errand == `NF_FLOW_TABLE_ERRAND_CLEAR ? `NF_FLOW_TABLE_ACTION_DELETE : `NF_FLOW_TABLE_ACTION_TEND;
                if (peeked) insisting <= r_again;
                if (peeked && r_again) {issued, round} <= {seen, !round};
                else if (peeked) begin
                    seen <= seen + 1'b1;
                    if (r_wanted && !sweeping) tally <= tally + 1'b1;
                    if (stops || tired || &seen[INDEX-1:0]) begin
                        round <= !round;
                        step <= stops && errand != `NF_FLOW_TABLE_ERRAND_FIND ? ASK : FINISH;
                    end
                end
            end
            ASK: if (granted) step <= WAIT;
            WAIT: begin
                issued <= seen;
                if (answered) begin
                    insisting <= r_again;
                    step <= r_again ? ASK : tired || ordered || seen[INDEX] ? FINISH : SCAN;
                end
            end
            default: begin
                if (sweeping) swept <= seen[INDEX-1:0];
                else {done, next, ordered, walking} <= {1'b1, seen, 2'b00};
                step <= IDLE;
            end
        endcase
        if (order_start) ordered <= 1'b1;
        if (walk_start) walking <= 1'b1;

        if (rst) {step, ordered, walking, round, swept, ticks, recent, past, waited, r_valid, wants_gap, done} <= 0;
    end
endmodule

`default_nettype wire
