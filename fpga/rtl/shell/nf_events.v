// The event queue. Regions take turns at it, so one that raises events without end leaves the others their share.
// When it is full they wait: it loses none.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_events #(
    parameter REGIONS = 4,
    parameter DEPTH = `NF_SHELL_EVENT_DEPTH
) (
    input  wire                              clk,
    input  wire                              rst,
    input  wire [REGIONS-1:0]                isolated,
    input  wire [REGIONS*`NF_EVENT_BITS-1:0] s_data,
    input  wire [REGIONS-1:0]                s_valid,
    output reg  [REGIONS-1:0]                s_ready,
    input  wire                              read,
    output wire [`NF_SHELL_EVENT_BITS-1:0]   oldest,
    output reg                               done,
    output wire                              any
);
    localparam EVENT = `NF_EVENT_BITS, NAMED = 3 + EVENT;

    reg [REGIONS*NAMED-1:0] held;
    wire [REGIONS-1:0] taken;
    wire [NAMED-1:0] next, first;
    wire [$clog2(DEPTH):0] unused_count;
    wire next_valid, next_ready, unused_last;
    integer r;

    // One register a region, which takes an event in every third cycle at most.
    always @(posedge clk) begin
        for (r = 0; r < REGIONS; r = r + 1) begin
            if (s_ready[r]) held[r*NAMED +: NAMED] <= {r[2:0], s_data[r*EVENT +: EVENT]};
            s_ready[r] <= rst || isolated[r] || (s_ready[r] ? !s_valid[r] : taken[r]);
        end
        done <= read;
    end

    assign oldest = {any, first};

    nf_merge #(.BITS(NAMED), .INPUTS(REGIONS)) merge (
        .clk(clk), .rst(rst), .s_data(held), .s_last({REGIONS{1'b1}}), .s_valid(~s_ready), .s_ready(taken),
        .m_data(next), .m_last(unused_last), .m_valid(next_valid), .m_ready(next_ready)
    );

    nf_fifo #(.BITS(NAMED), .DEPTH(DEPTH)) queue (
        .clk(clk), .rst(rst), .s_data(next), .s_valid(next_valid), .s_ready(next_ready),
        .m_data(first), .m_valid(any), .m_ready(done), .count(unused_count)
    );
endmodule

`default_nettype wire
