// One region, with the core that CORE names. "" leaves it empty. Every core gives it the same ports, so this is the
// module to make a reconfigurable partition of.
`default_nettype none
`include "nf_defs.vh"

module nf_region #(
    parameter [8*32-1:0] CORE = "",
    parameter WIDTH = 512,
    parameter DEPTH = 4096,
    parameter CHAINS = 64
) (
    input  wire                      clk,
    input  wire                      rst,
    input  wire [47:0]               now,

    input  wire [WIDTH-1:0]          s_axis_tdata,
    input  wire [WIDTH/8-1:0]        s_axis_tkeep,
    input  wire                      s_axis_tvalid,
    output wire                      s_axis_tready,
    input  wire                      s_axis_tlast,
    input  wire [`NF_USER_BITS-1:0]  s_axis_tuser,
    output wire [WIDTH-1:0]          m_axis_tdata,
    output wire [WIDTH/8-1:0]        m_axis_tkeep,
    output wire                      m_axis_tvalid,
    input  wire                      m_axis_tready,
    output wire                      m_axis_tlast,
    output wire [`NF_USER_BITS-1:0]  m_axis_tuser,

    input  wire [15:0]               reg_addr,
    input  wire [31:0]               reg_wdata,
    input  wire                      reg_write,
    input  wire                      reg_read,
    output wire [31:0]               reg_rdata,
    output wire                      reg_done,
    output wire [`NF_EVENT_BITS-1:0] m_event_data,
    output wire                      m_event_valid,
    input  wire                      m_event_ready
);
`define NF_CORE #(.WIDTH(WIDTH), .DEPTH(DEPTH), .CHAINS(CHAINS)) core ( \
        .clk(clk), .rst(rst), .now(now), \
        .s_axis_tdata(s_axis_tdata), .s_axis_tkeep(s_axis_tkeep), .s_axis_tvalid(s_axis_tvalid), \
        .s_axis_tready(s_axis_tready), .s_axis_tlast(s_axis_tlast), .s_axis_tuser(s_axis_tuser), \
        .m_axis_tdata(m_axis_tdata), .m_axis_tkeep(m_axis_tkeep), .m_axis_tvalid(m_axis_tvalid), \
        .m_axis_tready(m_axis_tready), .m_axis_tlast(m_axis_tlast), .m_axis_tuser(m_axis_tuser), \
        .reg_addr(reg_addr), .reg_wdata(reg_wdata), .reg_write(reg_write), .reg_read(reg_read), \
        .reg_rdata(reg_rdata), .reg_done(reg_done), \
        .m_event_data(m_event_data), .m_event_valid(m_event_valid), .m_event_ready(m_event_ready))

    generate
        case (CORE)
            "elephant_detector":  begin : elephant_detector  nf_elephant_detector  `NF_CORE; end
            "firewall":           begin : firewall           nf_firewall           `NF_CORE; end
            "nat":                begin : nat                nf_nat                `NF_CORE; end
            "rate_limiter":       begin : rate_limiter       nf_rate_limiter       `NF_CORE; end
            "sqli_detector":      begin : sqli_detector      nf_sqli_detector      `NF_CORE; end
            "syn_flood_detector": begin : syn_flood_detector nf_syn_flood_detector `NF_CORE; end
            "": begin : empty
                wire unused = &{
                    clk, rst, now, s_axis_tdata, s_axis_tkeep, s_axis_tvalid, s_axis_tlast, s_axis_tuser, m_axis_tready,
                    reg_addr, reg_wdata, reg_write, reg_read, m_event_ready, DEPTH[0], CHAINS[0]
                };

                assign {s_axis_tready, m_axis_tdata, m_axis_tkeep, m_axis_tvalid, m_axis_tlast, m_axis_tuser} = 0;
                assign {reg_rdata, reg_done, m_event_data, m_event_valid} = 0;
            end
            default: begin : misspelt
                nf_there_is_no_core_of_that_name `NF_CORE;  // Verilog has no other way to stop a build
            end
        endcase
    endgenerate

`undef NF_CORE
endmodule

`default_nettype wire
