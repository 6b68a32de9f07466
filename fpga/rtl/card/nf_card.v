// The shell with a core in each region: all of nfweave's logic, on one clock.
`default_nettype none
`include "nf_defs.vh"

module nf_card #(
    parameter WIDTH = 512,
    parameter DEPTH = 4096,
    parameter CHAINS = 64,
    parameter REGIONS = 4,
    parameter PATHS = 1024,
    parameter [8*32-1:0] CORE_0 = "",  // see nf_region
    parameter [8*32-1:0] CORE_1 = "",
    parameter [8*32-1:0] CORE_2 = "",
    parameter [8*32-1:0] CORE_3 = "",
    parameter [8*32-1:0] CORE_4 = "",
    parameter [8*32-1:0] CORE_5 = "",
    parameter [8*32-1:0] CORE_6 = "",
    parameter [8*32-1:0] CORE_7 = ""
) (
    input  wire               clk,
    input  wire               rst,
    input  wire [47:0]        now,  // microseconds
    output wire               idle,
    output wire               irq,

    input  wire [WIDTH-1:0]   s_axis_tdata,
    input  wire [WIDTH/8-1:0] s_axis_tkeep,
    input  wire               s_axis_tvalid,
    output wire               s_axis_tready,
    input  wire               s_axis_tlast,
    input  wire [15:0]        s_axis_tuser,  // the frame's bytes
    output wire [WIDTH-1:0]   m_axis_tdata,
    output wire [WIDTH/8-1:0] m_axis_tkeep,
    output wire               m_axis_tvalid,
    input  wire               m_axis_tready,
    output wire               m_axis_tlast,
    output wire [15:0]        m_axis_tuser,

    input  wire [19:0]        s_axil_awaddr,
    input  wire               s_axil_awvalid,
    output wire               s_axil_awready,
    input  wire [31:0]        s_axil_wdata,
    input  wire               s_axil_wvalid,
    output wire               s_axil_wready,
    output wire [1:0]         s_axil_bresp,
    output wire               s_axil_bvalid,
    input  wire               s_axil_bready,
    input  wire [19:0]        s_axil_araddr,
    input  wire               s_axil_arvalid,
    output wire               s_axil_arready,
    output wire [31:0]        s_axil_rdata,
    output wire [1:0]         s_axil_rresp,
    output wire               s_axil_rvalid,
    input  wire               s_axil_rready
);
    localparam BYTES = WIDTH / 8, USER = `NF_USER_BITS, EVENT = `NF_EVENT_BITS, NAME = 8 * 32;
    localparam [8*NAME-1:0] CORES = {CORE_7, CORE_6, CORE_5, CORE_4, CORE_3, CORE_2, CORE_1, CORE_0};

    wire [47:0] region_now;
    wire [REGIONS*WIDTH-1:0] to_tdata, from_tdata;
    wire [REGIONS*BYTES-1:0] to_tkeep, from_tkeep;
    wire [REGIONS*USER-1:0] to_tuser, from_tuser;
    wire [REGIONS*16-1:0] reg_addr;
    wire [REGIONS*32-1:0] reg_wdata, reg_rdata;
    wire [REGIONS*EVENT-1:0] event_data;
    wire [REGIONS-1:0] region_rst, to_tvalid, to_tready, to_tlast, from_tvalid, from_tready, from_tlast;
    wire [REGIONS-1:0] reg_write, reg_read, reg_done, event_valid, event_ready;

    nf_shell #(.WIDTH(WIDTH), .REGIONS(REGIONS), .CHAINS(CHAINS), .PATHS(PATHS)) shell (
        .clk(clk), .rst(rst), .now(now), .idle(idle), .irq(irq),
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid),
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser),
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid),
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser),
        .s_axil_awaddr(s_axil_awaddr), .s_axil_awvalid(s_axil_awvalid), .s_axil_awready(s_axil_awready),
        .s_axil_wdata(s_axil_wdata), .s_axil_wvalid(s_axil_wvalid), .s_axil_wready(s_axil_wready),
        .s_axil_bresp(s_axil_bresp), .s_axil_bvalid(s_axil_bvalid), .s_axil_bready(s_axil_bready),
        .s_axil_araddr(s_axil_araddr), .s_axil_arvalid(s_axil_arvalid), .s_axil_arready(s_axil_arready),
        .s_axil_rdata(s_axil_rdata), .s_axil_rresp(s_axil_rresp), .s_axil_rvalid(s_axil_rvalid), .s_axil_rready(s_axil_rready),
        .region_rst(region_rst), .region_now(region_now),
        .to_region_tdata(to_tdata), .to_region_tkeep(to_tkeep), .to_region_tvalid(to_tvalid),
        .to_region_tready(to_tready), .to_region_tlast(to_tlast), .to_region_tuser(to_tuser),
        .from_region_tdata(from_tdata), .from_region_tkeep(from_tkeep), .from_region_tvalid(from_tvalid),
        .from_region_tready(from_tready), .from_region_tlast(from_tlast), .from_region_tuser(from_tuser),
        .region_reg_addr(reg_addr), .region_reg_wdata(reg_wdata), .region_reg_write(reg_write), .region_reg_read(reg_read),
        .region_reg_rdata(reg_rdata), .region_reg_done(reg_done),
        .region_event_data(event_data), .region_event_valid(event_valid), .region_event_ready(event_ready)
    );

    genvar r;
    generate
        for (r = 0; r < REGIONS; r = r + 1) begin : regions
            nf_region #(.CORE(CORES[r*NAME +: NAME]), .WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) region (
                .clk(clk), .rst(region_rst[r]), .now(region_now),
                .s_axis_tdata(to_tdata[r*WIDTH +: WIDTH]), .s_axis_tkeep(to_tkeep[r*BYTES +: BYTES]),
                .s_axis_tvalid(to_tvalid[r]), .s_axis_tready(to_tready[r]), .s_axis_tlast(to_tlast[r]),
                .s_axis_tuser(to_tuser[r*USER +: USER]),
                .m_axis_tdata(from_tdata[r*WIDTH +: WIDTH]), .m_axis_tkeep(from_tkeep[r*BYTES +: BYTES]),
                .m_axis_tvalid(from_tvalid[r]), .m_axis_tready(from_tready[r]), .m_axis_tlast(from_tlast[r]),
                .m_axis_tuser(from_tuser[r*USER +: USER]),
                .reg_addr(reg_addr[r*16 +: 16]), .reg_wdata(reg_wdata[r*32 +: 32]), .reg_write(reg_write[r]),
                .reg_read(reg_read[r]), .reg_rdata(reg_rdata[r*32 +: 32]), .reg_done(reg_done[r]),
                .m_event_data(event_data[r*EVENT +: EVENT]), .m_event_valid(event_valid[r]), .m_event_ready(event_ready[r])
            );
        end
    endgenerate
endmodule

`default_nettype wire
