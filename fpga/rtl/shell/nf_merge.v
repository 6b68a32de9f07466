// Joins streams in turn, a whole packet at a time. Tie s_last high for streams of single words.
//
// The grant is a register. It moves with a packet's last beat, so busy inputs follow each other with no gap. It rests
// on nobody, so that a packet that finds it idle always waits one cycle, whoever came before.
`default_nettype none

module nf_merge #(
    parameter BITS = 32,
    parameter INPUTS = 2
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [INPUTS*BITS-1:0] s_data,
    input  wire [INPUTS-1:0]      s_last,
    input  wire [INPUTS-1:0]      s_valid,
    output wire [INPUTS-1:0]      s_ready,
    output reg  [BITS-1:0]        m_data,
    output wire                   m_last,
    output wire                   m_valid,
    input  wire                   m_ready
);
    reg [INPUTS-1:0] grant, next;
    reg midway;
    integer i, step;

    assign s_ready = grant & {INPUTS{m_ready}};
    assign m_valid = |(grant & s_valid);
    assign m_last = |(grant & s_last);

    always @* begin
        m_data = 0;
        for (i = 0; i < INPUTS; i = i + 1)
            if (grant[i]) m_data = m_data | s_data[i*BITS +: BITS];
    end

    // Later assignments win: the nearest input after the present one, or the lowest if there is no present one.
    always @* begin : choose
        reg [INPUTS-1:0] after;
        integer from;
        next = 0;
        for (from = 0; from < INPUTS; from = from + 1) begin
            after = 0;
            for (step = INPUTS; step > 0; step = step - 1)
                if (s_valid[(from + step) % INPUTS]) after = 1 << (from + step) % INPUTS;
            if (grant[from] || (from == INPUTS - 1 && grant == 0)) next = next | after;
        end
    end

    always @(posedge clk) begin
        if (m_valid && m_ready) midway <= !m_last;
        if (m_valid ? m_ready && m_last : !midway) grant <= next;
        if (rst) {grant, midway} <= 0;
    end
endmodule

`default_nettype wire
