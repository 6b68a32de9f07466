// nf_card in the 250 MHz user box of AMD's OpenNIC shell, on one Ethernet port. The ports have the box's names.
// Packets go back out of the port that they came by, and none goes to or from the host.
`default_nettype none

module nf_opennic #(
    parameter DEPTH = 4096,
    parameter CHAINS = 64,
    parameter REGIONS = 4,
    parameter [8*32-1:0] CORE_0 = "",
    parameter [8*32-1:0] CORE_1 = "",
    parameter [8*32-1:0] CORE_2 = "",
    parameter [8*32-1:0] CORE_3 = "",
    parameter [8*32-1:0] CORE_4 = "",
    parameter [8*32-1:0] CORE_5 = "",
    parameter [8*32-1:0] CORE_6 = "",
    parameter [8*32-1:0] CORE_7 = ""
) (
    // At 125 MHz.
    input  wire         axil_aclk,
    input  wire         mod_rstn,  // one cycle is enough
    output reg          mod_rst_done = 1'b0,
    input  wire         s_axil_awvalid,
    input  wire [31:0]  s_axil_awaddr,
    output wire         s_axil_awready,
    input  wire         s_axil_wvalid,
    input  wire [31:0]  s_axil_wdata,
    output wire         s_axil_wready,
    output wire         s_axil_bvalid,
    output wire [1:0]   s_axil_bresp,
    input  wire         s_axil_bready,
    input  wire         s_axil_arvalid,
    input  wire [31:0]  s_axil_araddr,
    output wire         s_axil_arready,
    output wire         s_axil_rvalid,
    output wire [31:0]  s_axil_rdata,
    output wire [1:0]   s_axil_rresp,
    input  wire         s_axil_rready,

    // At 250 MHz.
    input  wire         axis_aclk,
    input  wire         s_axis_adap_rx_250mhz_tvalid,
    input  wire [511:0] s_axis_adap_rx_250mhz_tdata,
    input  wire [63:0]  s_axis_adap_rx_250mhz_tkeep,
    input  wire         s_axis_adap_rx_250mhz_tlast,
    input  wire [15:0]  s_axis_adap_rx_250mhz_tuser_size,
    output wire         s_axis_adap_rx_250mhz_tready,
    output wire         m_axis_adap_tx_250mhz_tvalid,
    output wire [511:0] m_axis_adap_tx_250mhz_tdata,
    output wire [63:0]  m_axis_adap_tx_250mhz_tkeep,
    output wire         m_axis_adap_tx_250mhz_tlast,
    output wire [15:0]  m_axis_adap_tx_250mhz_tuser_size,
    output wire [15:0]  m_axis_adap_tx_250mhz_tuser_src,
    output wire [15:0]  m_axis_adap_tx_250mhz_tuser_dst,
    input  wire         m_axis_adap_tx_250mhz_tready
);
    localparam [7:0] MHZ = 250;
    localparam [15:0] PORT_0 = 1 << 6;  // the adapter drops a packet whose tuser_dst lacks its bit

    // The reset lasts for the first half of the count, and has ended on the fast side too by the time it is `done`.
    (* ASYNC_REG = "TRUE" *) reg [1:0] resetting_seen = 2'b11;
    reg [5:0] elapsed = 6'd0;
    reg resetting = 1'b1, rst = 1'b1;

    always @(posedge axil_aclk) begin
        if (!(&elapsed)) elapsed <= elapsed + 1'b1;
        {resetting, mod_rst_done} <= {!elapsed[5], &elapsed};
        if (!mod_rstn) {elapsed, mod_rst_done} <= 0;
    end

    reg [47:0] now;
    reg [7:0] cycles;
    reg ticks;

    always @(posedge axis_aclk) begin
        {rst, resetting_seen} <= {resetting_seen, resetting};
        ticks <= cycles == MHZ - 2;
        cycles <= ticks ? 8'd0 : cycles + 1'b1;
        if (ticks) now <= now + 1'b1;
        if (rst) {now, cycles, ticks} <= 0;
    end

    wire [19:0] address;
    wire [31:0] wdata, rdata;
    wire [3:0] unused_responses;
    wire awvalid, awready, bvalid, arvalid, arready, rvalid, unused_wready, unused_idle, unused_irq;
    wire unused = &{s_axil_awaddr[31:20], s_axil_araddr[31:20]};

    assign s_axil_wready = s_axil_awready;
    assign {s_axil_bresp, s_axil_rresp} = 0;
    assign {m_axis_adap_tx_250mhz_tuser_src, m_axis_adap_tx_250mhz_tuser_dst} = {PORT_0, PORT_0};

    nf_axil_crossing crossing (
        .s_clk(axil_aclk), .s_awaddr(s_axil_awaddr[19:0]), .s_awvalid(s_axil_awvalid), .s_awready(s_axil_awready),
        .s_wdata(s_axil_wdata), .s_wvalid(s_axil_wvalid), .s_bvalid(s_axil_bvalid), .s_bready(s_axil_bready),
        .s_araddr(s_axil_araddr[19:0]), .s_arvalid(s_axil_arvalid), .s_arready(s_axil_arready),
        .s_rdata(s_axil_rdata), .s_rvalid(s_axil_rvalid), .s_rready(s_axil_rready),
        .m_clk(axis_aclk), .m_rst(rst), .m_addr(address), .m_wdata(wdata), .m_awvalid(awvalid), .m_awready(awready),
        .m_bvalid(bvalid), .m_arvalid(arvalid), .m_arready(arready), .m_rdata(rdata), .m_rvalid(rvalid)
    );

    nf_card #(
        .WIDTH(512), .DEPTH(DEPTH), .CHAINS(CHAINS), .REGIONS(REGIONS), .CORE_0(CORE_0), .CORE_1(CORE_1), .CORE_2(CORE_2),
        .CORE_3(CORE_3), .CORE_4(CORE_4), .CORE_5(CORE_5), .CORE_6(CORE_6), .CORE_7(CORE_7)
    ) card (
        .clk(axis_aclk), .rst(rst), .now(now), .idle(unused_idle), .irq(unused_irq),
        .s_axis_tdata(s_axis_adap_rx_250mhz_tdata), .s_axis_tkeep(s_axis_adap_rx_250mhz_tkeep),
        .s_axis_tvalid(s_axis_adap_rx_250mhz_tvalid), .s_axis_tready(s_axis_adap_rx_250mhz_tready),
        .s_axis_tlast(s_axis_adap_rx_250mhz_tlast), .s_axis_tuser(s_axis_adap_rx_250mhz_tuser_size),
        .m_axis_tdata(m_axis_adap_tx_250mhz_tdata), .m_axis_tkeep(m_axis_adap_tx_250mhz_tkeep),
        .m_axis_tvalid(m_axis_adap_tx_250mhz_tvalid), .m_axis_tready(m_axis_adap_tx_250mhz_tready),
        .m_axis_tlast(m_axis_adap_tx_250mhz_tlast), .m_axis_tuser(m_axis_adap_tx_250mhz_tuser_size),
        .s_axil_awaddr(address), .s_axil_awvalid(awvalid), .s_axil_awready(awready),
        .s_axil_wdata(wdata), .s_axil_wvalid(awvalid), .s_axil_wready(unused_wready),
        .s_axil_bresp(unused_responses[1:0]), .s_axil_bvalid(bvalid), .s_axil_bready(1'b1),
        .s_axil_araddr(address), .s_axil_arvalid(arvalid), .s_axil_arready(arready),
        .s_axil_rdata(rdata), .s_axil_rresp(unused_responses[3:2]), .s_axil_rvalid(rvalid), .s_axil_rready(1'b1)
    );
endmodule

`default_nettype wire
