// The names and widths that OpenNIC's box_250mhz gives a plugin, with one port and one physical function.
`default_nettype none

module opennic_box;
    localparam USE_PHYS_FUNC = 1, NUM_CMAC_PORT = 1;

    reg axil_aclk, axis_aclk;
    reg [15:0] mod_rstn = '1;
    wire [15:0] mod_rst_done;

    reg s_axil_awvalid = 0, s_axil_wvalid = 0, s_axil_bready = 0, s_axil_arvalid = 0, s_axil_rready = 0;
    reg [31:0] s_axil_awaddr, s_axil_wdata, s_axil_araddr;
    wire s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid;
    wire [1:0] s_axil_bresp, s_axil_rresp;
    wire [31:0] s_axil_rdata;

`define STREAM(sender, receiver, name) \
    sender name``_tvalid, name``_tlast; \
    sender [511:0] name``_tdata; \
    sender [63:0] name``_tkeep; \
    sender [15:0] name``_tuser_size, name``_tuser_src, name``_tuser_dst; \
    receiver name``_tready;

    `STREAM(reg, wire, s_axis_qdma_h2c)
    `STREAM(wire, reg, m_axis_qdma_c2h)
    `STREAM(reg, wire, s_axis_adap_rx_250mhz)
    `STREAM(wire, reg, m_axis_adap_tx_250mhz)

    `include "box_250mhz_address_map_inst.vh"
    `include "user_plugin_250mhz_inst.vh"
endmodule

`default_nettype wire
