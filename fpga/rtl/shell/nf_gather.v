// Joins streams of single words in turn, into registers.
`default_nettype none

module nf_gather #(
    parameter BITS = 32,
    parameter INPUTS = 2
) (
    input  wire                   clk,
    input  wire                   rst,
    input  wire [INPUTS*BITS-1:0] s_data,
    input  wire [INPUTS-1:0]      s_valid,
    output wire [INPUTS-1:0]      s_ready,
    output wire [BITS-1:0]        m_data,
    output wire                   m_valid,
    input  wire                   m_ready
);
    wire [BITS-1:0] data;
    wire valid, ready, unused_last;

    nf_merge #(.BITS(BITS), .INPUTS(INPUTS)) merge (
        .clk(clk), .rst(rst), .s_data(s_data), .s_last({INPUTS{1'b1}}), .s_valid(s_valid), .s_ready(s_ready),
        .m_data(data), .m_last(unused_last), .m_valid(valid), .m_ready(ready)
    );

    nf_skid #(.BITS(BITS)) skid (
        .clk(clk), .rst(rst), .s_data(data), .s_valid(valid), .s_ready(ready),
        .m_data(m_data), .m_valid(m_valid), .m_ready(m_ready)
    );
endmodule

`default_nettype wire
