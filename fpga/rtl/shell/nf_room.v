// The waiting room, where the packets of held paths wait while their flows' state catches up with them.
//
// The ingress diverts such a packet straight to the egress, which gives it back its NSH and puts it here. So it keeps
// no tag and no route. Once the hold ends it comes in again, as if from the port. Later packets of those paths follow
// it through here until none is left on the way, so that none overtakes.
`default_nettype none
`include "nf_defs.vh"
`include "nf_nsh.vh"

module nf_room #(
    parameter WIDTH = 512,
    parameter BEATS = 16384,
    parameter PATIENCE = 4096  // cycles that a released packet waits for a gap, a power of two
) (
    input  wire                            clk,
    input  wire                            rst,
    input  wire                            holding,
    input  wire                            lossless,
    input  wire                            sparse,     // the shell has room to spare
    output reg                             diverting,
    input  wire                            diverted,   // the ingress sends a packet on its way here
    input  wire                            returned,   // it has looked up one that comes from here
    output reg  [31:0]                     queued,     // these two count from the start of a hold
    output reg  [31:0]                     lost,

    input  wire [WIDTH-1:0]                held_data,
    input  wire                            held_last,
    input  wire [`NF_USER_LENGTH_BITS-1:0] held_length,
    input  wire                            held_valid,

    input  wire [WIDTH-1:0]                s_axis_tdata,
    input  wire                            s_axis_tvalid,
    output wire                            s_axis_tready,
    input  wire                            s_axis_tlast,
    input  wire [15:0]                     s_axis_tuser,
    output wire [WIDTH-1:0]                m_data,
    output wire                            m_last,
    output wire [15:0]                     m_length,
    output reg                             m_released,  // it comes from here, and not from the port
    output wire                            m_valid,
    input  wire                            m_ready
);
    localparam LENGTH = `NF_USER_LENGTH_BITS, COUNT = $clog2(BEATS) + 1, LAG = 4;
    localparam BEAT_LIMIT = BEATS - (`NF_MAX_FRAME + `NF_NSH_LONG) / (WIDTH / 8) - LAG;

    // In. It never makes the egress wait: a packet that might not fit is lost.
    reg [WIDTH+LENGTH:0] arrived;
    reg arriving, keeping, accepting, writes, takes, loses, was_holding;

    wire [WIDTH-1:0] first_data;
    wire [LENGTH-1:0] first_length;
    wire [COUNT-1:0] beats;
    wire first_last, first_valid, unused_ready;
    wire keeps = arriving ? keeping : accepting;

    always @(posedge clk) begin
        accepting <= beats <= BEAT_LIMIT[COUNT-1:0];
        {arrived, writes} <= {held_length, held_last, held_data, held_valid && keeps};
        {takes, loses} <= held_valid && !arriving ? {accepting, !accepting} : 2'b00;
        if (held_valid) {arriving, keeping} <= {!held_last, keeps};
        if (takes) queued <= queued + 1'b1;
        if (loses) lost <= lost + 1'b1;
        was_holding <= holding;
        if (rst || (holding && !was_holding)) {queued, lost} <= 0;
        if (rst) {arriving, writes, takes, loses} <= 0;
    end

    nf_fifo #(.BITS(LENGTH + 1 + WIDTH), .DEPTH(BEATS), .BLOCK(1)) frames (
        .clk(clk), .rst(rst), .s_data(arrived), .s_valid(writes), .s_ready(unused_ready),
        .m_data({first_length, first_last, first_data}), .m_valid(first_valid), .m_ready(m_released && m_ready), .count(beats)
    );

    // The packets that are here, or on their way to or from here. The count lags, and `none` allows for that.
    reg [COUNT+2:0] owed;
    reg [2:0] change;
    reg [1:0] just_diverted;
    reg just_returned, none;

    always @(posedge clk) begin
        {just_diverted, just_returned} <= {just_diverted[0], diverted, returned};
        change <= {2'd0, just_diverted[0]} - {2'd0, just_returned} - {2'd0, loses};
        owed <= owed + {{COUNT{change[2]}}, change};
        none <= owed == 0 && just_diverted == 0 && !diverted;
        diverting <= holding || (diverting && (diverted || !none));
        if (rst) {just_diverted, just_returned, change, owed, diverting} <= 0;
    end

    // Out, in the port's gaps and while no queue is near full. At the end the port waits for the last few, or a busy
    // path would go round for ever. A port that may be kept waiting does so throughout.
    reg [$clog2(PATIENCE):0] waited;
    reg from_port, midway, barring;

    wire releasing = diverting && !holding;
    wire overdue = waited[$clog2(PATIENCE)];
    wire goes = releasing && first_valid && (overdue || (sparse && (barring || !s_axis_tvalid)));
    wire between = m_valid && m_ready ? m_last : !midway;  // packets, after this cycle

    assign {m_length, m_last, m_data} = m_released ? {{16-LENGTH{1'b0}}, first_length, first_last, first_data}
                                                   : {s_axis_tuser, s_axis_tlast, s_axis_tdata};
    assign m_valid = m_released ? first_valid : from_port && s_axis_tvalid;
    assign s_axis_tready = from_port && m_ready;

    always @(posedge clk) begin
        waited <= releasing && !m_released ? waited + {{$clog2(PATIENCE){1'b0}}, !overdue} : 0;
        barring <= releasing && (barring || lossless || !first_valid);
        midway <= !between;
        if (between) {m_released, from_port} <= {goes, !goes && !barring};
        if (rst) {m_released, from_port, midway} <= 3'b010;
    end
endmodule

`default_nettype wire
