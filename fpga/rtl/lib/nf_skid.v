// One cycle of pipeline that cuts every path: s_ready, m_valid and m_data all come straight from registers.
// The word that arrives as the output stalls waits in `spare`.
`default_nettype none

module nf_skid #(
    parameter BITS = 32
) (
    input  wire            clk,
    input  wire            rst,
    input  wire [BITS-1:0] s_data,
    input  wire            s_valid,
    output reg             s_ready,
    output reg  [BITS-1:0] m_data,
    output reg             m_valid,
    input  wire            m_ready
);
    reg [BITS-1:0] spare;

    wire advance = !m_valid || m_ready;

    always @(posedge clk) begin
        if (s_ready) spare <= s_data;
        if (advance) begin
            m_data <= s_ready ? s_data : spare;
            m_valid <= s_valid || !s_ready;
        end
        s_ready <= advance || (s_ready && !s_valid);
        if (rst) {m_valid, s_ready} <= 2'b01;
    end
endmodule

`default_nettype wire
