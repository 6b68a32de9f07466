// AXI-Lite from one clock to another, an access at a time. Only two toggles cross through synchronisers: the address
// and the data stand still from before a toggle until it has been answered.
//
// The toggles are never reset, so the two sides cannot disagree. While m_rst is high, accesses read NO_ANSWER: the host's
// bus must not hang on a reset.
`default_nettype none
`include "nf_shell.vh"

module nf_axil_crossing #(
    parameter ADDRESS_BITS = 20
) (
    input  wire                    s_clk,
    input  wire [ADDRESS_BITS-1:0] s_awaddr,
    input  wire                    s_awvalid,
    output reg                     s_awready = 1'b0,  // and wready
    input  wire [31:0]             s_wdata,
    input  wire                    s_wvalid,
    output reg                     s_bvalid = 1'b0,
    input  wire                    s_bready,
    input  wire [ADDRESS_BITS-1:0] s_araddr,
    input  wire                    s_arvalid,
    output reg                     s_arready = 1'b0,
    output reg  [31:0]             s_rdata = 32'd0,
    output reg                     s_rvalid = 1'b0,
    input  wire                    s_rready,

    // The far side must take a write's address and data together. Its answers are taken at once.
    input  wire                    m_clk,
    input  wire                    m_rst,
    output reg  [ADDRESS_BITS-1:0] m_addr,
    output reg  [31:0]             m_wdata,
    output reg                     m_awvalid = 1'b0,  // and wvalid
    input  wire                    m_awready,
    input  wire                    m_bvalid,
    output reg                     m_arvalid = 1'b0,
    input  wire                    m_arready,
    input  wire [31:0]             m_rdata,
    input  wire                    m_rvalid
);
    (* ASYNC_REG = "TRUE" *) reg [1:0] asked_seen = 2'b00, answered_seen = 2'b00;
    reg asked = 1'b0, answered = 1'b0, is_write = 1'b0, waiting = 1'b0, serving = 1'b0;
    reg [ADDRESS_BITS-1:0] address;
    reg [31:0] data, answer;

    wire offers_write = s_awvalid && s_wvalid;
    wire writes = offers_write && (!s_arvalid || !is_write);  // reads and writes take turns

    always @(posedge s_clk) begin
        answered_seen <= {answered_seen[0], answered};
        {s_awready, s_arready} <= 0;
        if (s_bready) s_bvalid <= 1'b0;
        if (s_rready) s_rvalid <= 1'b0;
        if (!waiting && !s_bvalid && !s_rvalid && (offers_write || s_arvalid)) begin
            {waiting, asked, is_write, s_awready, s_arready} <= {1'b1, !asked, writes, writes, !writes};
            {address, data} <= writes ? {s_awaddr, s_wdata} : {s_araddr, 32'd0};
        end
        if (waiting && answered_seen[1] == asked) {waiting, s_bvalid, s_rvalid, s_rdata} <= {1'b0, is_write, !is_write, answer};
    end

    always @(posedge m_clk) begin
        asked_seen <= {asked_seen[0], asked};
        if (m_awready) m_awvalid <= 1'b0;
        if (m_arready) m_arvalid <= 1'b0;
        if (!serving && asked_seen[1] != answered)
            {serving, m_awvalid, m_arvalid, m_addr, m_wdata} <= {1'b1, is_write, !is_write, address, data};
        if (serving && (m_rst || m_bvalid || m_rvalid)) begin
            {serving, m_awvalid, m_arvalid, answered} <= {3'b000, !answered};
            answer <= m_rst ? `NF_SHELL_NO_ANSWER : m_rdata;
        end
    end
endmodule

`default_nettype wire
