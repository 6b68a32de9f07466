// AXI-Lite, to the registers of the shell (window 0) and of each region. One access at a time.
//
// Every access is answered. One to a window that is missing, isolated or silent reads NO_ANSWER and writes nothing. The
// response is OKAY even then, because a PCIe error can stop the host.
`default_nettype none
`include "nf_shell.vh"

module nf_windows #(
    parameter WINDOWS = 5,
    parameter PATIENCE = 65536  // cycles, a power of two
) (
    input  wire                  clk,
    input  wire                  rst,
    input  wire [19:0]           s_axil_awaddr,
    input  wire                  s_axil_awvalid,
    output reg                   s_axil_awready,
    input  wire [31:0]           s_axil_wdata,
    input  wire                  s_axil_wvalid,
    output wire                  s_axil_wready,
    output wire [1:0]            s_axil_bresp,
    output reg                   s_axil_bvalid,
    input  wire                  s_axil_bready,
    input  wire [19:0]           s_axil_araddr,
    input  wire                  s_axil_arvalid,
    output reg                   s_axil_arready,
    output reg  [31:0]           s_axil_rdata,
    output wire [1:0]            s_axil_rresp,
    output reg                   s_axil_rvalid,
    input  wire                  s_axil_rready,

    input  wire [WINDOWS-1:0]    isolated,
    output reg  [WINDOWS-1:0]    silent,
    output reg  [15:0]           reg_addr,
    output reg  [31:0]           reg_wdata,
    output reg  [WINDOWS-1:0]    reg_write,
    output reg  [WINDOWS-1:0]    reg_read,
    input  wire [WINDOWS*32-1:0] reg_rdata,
    input  wire [WINDOWS-1:0]    reg_done
);
    localparam WORD = $clog2(`NF_SHELL_WINDOW_WORDS);

    reg [WINDOWS*32-1:0] rdata;
    reg [WINDOWS-1:0] done, asked;
    reg [$clog2(PATIENCE):0] waited;
    reg [17-WORD:0] window;
    reg [31:0] answer;
    reg busy, asking, waiting, is_write;
    integer i;

    wire offers_write = s_axil_awvalid && s_axil_wvalid;
    wire writes = offers_write && (!s_axil_arvalid || !is_write);  // reads and writes take turns
    wire [WINDOWS-1:0] reachable = 1 << window & ~isolated & ~silent;
    wire answered = |(asked & done);
    wire gives_up = waited[$clog2(PATIENCE)] || (asked & ~isolated) == 0;
    wire unused = &{s_axil_awaddr[1:0], s_axil_araddr[1:0]};

    assign s_axil_wready = s_axil_awready;
    assign {s_axil_bresp, s_axil_rresp} = 0;

    always @* begin
        answer = 0;
        for (i = 0; i < WINDOWS; i = i + 1)
            if (asked[i]) answer = answer | rdata[i*32 +: 32];
    end

    always @(posedge clk) begin
        {rdata, done} <= {reg_rdata, reg_done & ~isolated};
        {s_axil_awready, s_axil_arready, asking, reg_write, reg_read} <= 0;
        silent <= silent & ~done & ~isolated;
        waited <= waiting ? waited + 1'b1 : 0;

        if (!busy && (offers_write || s_axil_arvalid)) begin
            {busy, asking, is_write, s_axil_awready, s_axil_arready} <= {2'b11, writes, writes, !writes};
            {window, reg_addr[WORD-1:0]} <= writes ? s_axil_awaddr[19:2] : s_axil_araddr[19:2];
            if (writes) reg_wdata <= s_axil_wdata;
        end
        if (asking) begin
            {waiting, asked} <= {1'b1, reachable};
            if (is_write) reg_write <= reachable;
            else reg_read <= reachable;
        end
        if (waiting && (answered || gives_up)) begin
            {waiting, s_axil_bvalid, s_axil_rvalid} <= {1'b0, is_write, !is_write};
            s_axil_rdata <= answered ? answer : `NF_SHELL_NO_ANSWER;
            if (!answered) silent <= (silent | asked) & ~done & ~isolated;
        end
        if ((s_axil_bvalid && s_axil_bready) || (s_axil_rvalid && s_axil_rready)) {busy, s_axil_bvalid, s_axil_rvalid} <= 0;

        if (rst) begin
            {busy, asking, waiting, is_write, silent, reg_write, reg_read, reg_addr, reg_wdata} <= 0;
            {s_axil_awready, s_axil_arready, s_axil_bvalid, s_axil_rvalid, s_axil_rdata} <= 0;
        end
    end
endmodule

`default_nettype wire
