// Keeps each packet's description until it has been judged, and offers it again if it could not be.
//
// Most packets belong to a known flow, so a packet is first offered with only the first row of its rules. If it turns
// out to need more, it is deferred, and so are all behind it: a new round starts from that packet, and gives it a
// cycle for each row. Those behind it that also seemed to need their rules get the same, which spares them a round.
`default_nettype none

module nf_firewall_queue #(
    parameter BITS = 1,
    parameter INDEX = 5,  // the gate lets in fewer than 2^INDEX packets
    parameter ROW_BITS = 9,
    parameter MORE_BITS = 8,
    parameter SCAN_LATENCY = 6  // cycles from a row's turn to `matched`
) (
    input  wire                 clk,
    input  wire                 rst,
    input  wire                 pause,

    input  wire                 s_valid,
    input  wire [BITS-1:0]      s_data,
    input  wire [ROW_BITS-1:0]  s_first,
    input  wire [MORE_BITS-1:0] s_more,

    output reg  [ROW_BITS-1:0]  row,
    output reg                  row_first,
    input  wire                 matched,

    // A cycle after the packet's last row.
    output reg                  m_valid,
    output reg  [BITS-1:0]      m_data,
    output reg  [INDEX-1:0]     m_index,
    output reg                  m_round,
    output reg                  m_complete,  // no row was left out that could matter

    input  wire                 judged,      // the oldest packet
    input  wire                 deferred,    // the oldest packet, which is `wanting` too
    input  wire                 wanting,
    input  wire [INDEX-1:0]     wanting_index,

    input  wire                 fence,
    output wire                 fenced       // a packet from before the fence, or from just after it, is still here
);
    localparam ENTRIES = 1 << INDEX;

    (* ram_style = "distributed" *) reg [BITS-1:0] packets [0:ENTRIES-1];
    (* ram_style = "distributed" *) reg [ROW_BITS+MORE_BITS:0] lists [0:ENTRIES-1];
    reg [ENTRIES-1:0] thorough;
    reg [INDEX-1:0] tail, next, oldest, offered, fence_at;
    reg [MORE_BITS-1:0] step, left;
    reg [4:0] fencing;
    reg scanning, ending, round, offering, offered_round, complete, waiting;

    wire [ROW_BITS-1:0] first;
    wire [MORE_BITS-1:0] more;
    wire single;

    wire starts = !scanning && !pause && next != tail;
    wire scans = starts && thorough[next] && !single;
    wire offers = scanning ? ending : starts && !scans;

    assign {single, more, first} = lists[next];
    assign fenced = waiting || fencing != 0;

    always @(posedge clk) begin
        if (wanting) thorough[wanting_index] <= 1'b1;
        if (s_valid) begin
            packets[tail] <= s_data;
            lists[tail] <= {s_more == 0, s_more, s_first};
            thorough[tail] <= 1'b0;
            tail <= tail + 1'b1;
        end
        if (judged) oldest <= oldest + 1'b1;

        row <= scanning ? row + 1'b1 : first;
        row_first <= !scanning;
        step <= scanning ? step + 1'b1 : 1;
        left <= (scanning ? left : more) - 1'b1;
        ending <= scanning ? left == 1 || (matched && step >= SCAN_LATENCY) : more == 1;
        scanning <= scanning ? !ending : scans;
        if (offers) next <= next + 1'b1;
        if (deferred) {next, round, scanning} <= {oldest, !round, 1'b0};

        {offering, offered, offered_round, complete} <= {offers, next, round, scanning || single};
        {m_valid, m_index, m_round, m_complete} <= {offering, offered, offered_round, complete};
        m_data <= packets[offered];

        fencing <= {fencing[3:0], fence};
        if (oldest == fence_at) waiting <= 1'b0;
        if (fencing[4]) {waiting, fence_at} <= {1'b1, tail};

        if (rst) {tail, next, oldest, scanning, round, offering, m_valid, fencing, waiting} <= 0;
    end
endmodule

`default_nettype wire
