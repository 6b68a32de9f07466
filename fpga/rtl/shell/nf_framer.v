// One pipeline stage that makes a packet exactly as long as it says it is: it cuts a long one, and pads a short one with
// zeros. Queues keep room by that length. What comes with the first beat is held beside all the others.
`default_nettype none
`include "nf_defs.vh"

module nf_framer #(
    parameter WIDTH = 512,
    parameter USER_BITS = 1
) (
    input  wire                            clk,
    input  wire                            rst,
    input  wire                            advance,
    input  wire                            may_start,
    input  wire [WIDTH-1:0]                s_data,
    input  wire                            s_last,
    input  wire [`NF_USER_LENGTH_BITS-1:0] s_length,
    input  wire [USER_BITS-1:0]            s_user,
    input  wire                            s_valid,
    output wire                            s_ready,
    output wire                            start,      // a first beat is being taken
    output reg  [WIDTH-1:0]                m_data,
    output reg                             m_first,
    output reg                             m_last,
    output reg  [`NF_USER_LENGTH_BITS-1:0] m_length,
    output reg  [USER_BITS-1:0]            m_user,
    output reg                             m_valid,
    output reg                             misframed
);
    localparam LENGTH = `NF_USER_LENGTH_BITS;
    localparam [LENGTH-1:0] BYTES = WIDTH[LENGTH+2:3];

    reg starting, padding, cutting;
    reg [LENGTH-1:0] left;  // bytes from the previous beat on

    wire ends = starting ? s_length <= BYTES : left <= 2 * BYTES;
    wire offered = s_valid && (may_start || !starting);
    wire emits = padding || (offered && !cutting);

    assign s_ready = advance && !padding && (may_start || !starting);
    assign start = advance && starting && offered;

    always @(posedge clk) begin
        misframed <= 1'b0;
        if (advance) begin
            m_valid <= emits;
            m_data <= padding ? 0 : s_data;
            {m_first, m_last} <= {starting, ends};
            if (starting) {m_length, m_user} <= {s_length, s_user};
            if (emits) left <= starting ? s_length : left - BYTES;

            if (padding) begin
                {starting, padding} <= {ends, !ends};
            end else if (offered && cutting) begin
                {starting, cutting} <= {s_last, !s_last};
            end else if (offered) begin
                {starting, padding, cutting} <= {ends && s_last, !ends && s_last, ends && !s_last};
                misframed <= ends != s_last;
            end
        end
        if (rst) {starting, padding, cutting, m_valid} <= 4'b1000;
    end
endmodule

`default_nettype wire
