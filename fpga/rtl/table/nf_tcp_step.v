// One step of a flow's state, from transitions that the host loads, as in Sun et al., "HYPER: A Hybrid
// High-Performance Framework for Network Function Virtualization".
//
// What depends on the packet alone is looked up LEAD cycles early, from e_. So the loop from a flow's state to its next,
// which consecutive packets of one flow go round in a single cycle, is one multiplexer. A flow that is not TCP stays
// in state 0.
`default_nettype none
`include "nf_flow_table.vh"
`include "nf_tcp_step.vh"

module nf_tcp_step #(
    parameter LEAD = 1,  // with 2, the loop need not lie near the transitions
    parameter TIMEOUT = `NF_FLOW_TABLE_TIMEOUT_BITS
) (
    input  wire                 clk,
    input  wire                 rst,
    output wire [4*TIMEOUT-1:0] timeouts,  // by class, for nf_flow_table

    input  wire                 e_tcp,
    input  wire                 e_icmp,
    input  wire [2:0]           e_segment,
    input  wire                 e_reverse,

    input  wire                 opened_reverse,
    input  wire [2:0]           state,
    output wire [2:0]           next_state,
    output wire [1:0]           next_class,
    output wire                 changes,      // next_state != state, but sooner
    output wire                 stray,
    output wire [2:0]           first_state,  // if the packet opens the flow
    output wire [1:0]           first_class,

    input  wire [15:0]          reg_addr,
    input  wire [31:0]          reg_wdata,
    input  wire                 reg_write,
    input  wire                 reg_read,
    output wire [31:0]          reg_rdata,
    output wire                 reg_done
);
    localparam STATES = 8, SEGMENTS = `NF_TCP_STEP_MOVES_ENTRIES / 2;
    localparam MOVE = `NF_TCP_STEP_MOVE_BITS;
    localparam STEP = MOVE + 1;  // {open, stray, state}
    localparam SIDE = STATES * STEP;
    localparam SHIFT = `NF_TCP_STEP_TIMEOUT_SHIFT;

    wire [3:0] moves_index;
    wire [STATES*MOVE-1:0] moves_wdata;
    wire moves_write;
    wire [STATES-1:0] open;
    wire [2:0] none;
    wire [TIMEOUT-SHIFT-1:0] tcp_open, tcp_transitory, icmp, other;

    nf_tcp_step_registers registers (
        .clk(clk), .rst(rst), .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read),
        .reg_rdata(reg_rdata), .reg_done(reg_done),
        .moves_index(moves_index), .moves_write(moves_write), .moves_wdata(moves_wdata), .moves_done(1'b1),
        .states_open(open), .states_none(none), .timeouts_tcp_open(tcp_open), .timeouts_tcp_transitory(tcp_transitory),
        .timeouts_icmp(icmp), .timeouts_other(other)
    );

    assign timeouts = {other, {SHIFT{1'b0}}, icmp, {SHIFT{1'b0}}, tcp_transitory, {SHIFT{1'b0}}, tcp_open, {SHIFT{1'b0}}};

    // A move is stored with whether its state is open, so the host writes `states` first.
    reg [SIDE-1:0] loaded;
    reg [2*SEGMENTS*SIDE-1:0] sides;

    integer s;
    always @* begin
        for (s = 0; s < STATES; s = s + 1)
            loaded[s*STEP+:STEP] = {open[moves_wdata[s*MOVE+:3]], moves_wdata[s*MOVE+:MOVE]};
    end

    integer m;
    always @(posedge clk)
        for (m = 0; m < 2 * SEGMENTS; m = m + 1) if (moves_write && moves_index == m[3:0]) sides[m*SIDE+:SIDE] <= loaded;

    // The early cycle: this segment's steps, from the opener and from the responder.
    reg [SIDE-1:0] opener, responder;

    integer k;
    always @* begin
        {responder, opener} = 0;
        for (k = 0; k < SEGMENTS; k = k + 1)
            if (e_tcp && e_segment == k[2:0]) {responder, opener} = {responder, opener} | sides[2*k*SIDE+:2*SIDE];
    end

    // Each of these has one bit for every {opened_reverse, state}.
    reg [2*STATES-1:0] e_opens, e_strays, e_states2, e_states1, e_states0, e_moving;
    reg [STEP-1:0] e_first;

    integer i;
    always @* begin
        e_first = 0;
        for (i = 0; i < STATES; i = i + 1) if (none == i[2:0]) e_first = opener[i*STEP+:STEP];
        for (i = 0; i < 2 * STATES; i = i + 1) begin
            {e_opens[i], e_strays[i], e_states2[i], e_states1[i], e_states0[i]} =
                e_reverse != (i >= STATES) ? responder[i%STATES*STEP+:STEP] : opener[i%STATES*STEP+:STEP];
            e_moving[i] = {e_states2[i], e_states1[i], e_states0[i]} != i[2:0];
        end
    end

    wire [2*STATES-1:0] opens, strays, states2, states1, states0, moving;
    wire [STEP-1:0] first;
    wire tcp, is_icmp;
    nf_delay #(.BITS(12 * STATES + STEP + 2), .CYCLES(LEAD)) lead (
        .clk(clk), .in({e_opens, e_strays, e_states2, e_states1, e_states0, e_moving, e_first, e_tcp, e_icmp}),
        .out({opens, strays, states2, states1, states0, moving, first, tcp, is_icmp})
    );

    wire [3:0] at = {opened_reverse, state};
    wire [1:0] plain_class = is_icmp ? `NF_TCP_STEP_TIMER_ICMP : `NF_TCP_STEP_TIMER_OTHER;
    wire unused = &{1'b0, first[`NF_TCP_STEP_MOVE_STRAY]};

    assign {stray, next_state} = {strays[at], states2[at], states1[at], states0[at]};
    assign changes = moving[at];
    assign next_class = !tcp ? plain_class : opens[at] ? `NF_TCP_STEP_TIMER_TCP_OPEN : `NF_TCP_STEP_TIMER_TCP_TRANSITORY;
    assign first_state = first[`NF_TCP_STEP_MOVE_STATE];
    assign first_class = !tcp ? plain_class : first[MOVE] ? `NF_TCP_STEP_TIMER_TCP_OPEN : `NF_TCP_STEP_TIMER_TCP_TRANSITORY;
endmodule

`default_nettype wire
