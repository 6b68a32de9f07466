// Counts dropped packets by region, slot and reason, and frees their tags in cycles when the egress frees none.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"

module nf_drops #(
    parameter REGIONS = 4,
    parameter CHAINS = 64
) (
    input  wire                                          clk,
    input  wire                                          rst,
    input  wire                                          wiping,
    input  wire [15:0]                                   wipe_address,
    input  wire [(REGIONS+1)*`NF_SHELL_DROPPED_BITS-1:0] s_data,
    input  wire [REGIONS:0]                              s_valid,
    output wire [REGIONS:0]                              s_ready,
    input  wire                                          sent,
    input  wire [`NF_USER_SHELL_BITS-1:0]                sent_tag,
    output reg                                           free,
    output wire [`NF_USER_SHELL_BITS-1:0]                free_tag,
    input  wire                                          host_read,
    input  wire                                          host_clear,
    input  wire [2:0]                                    host_region,
    input  wire [`NF_USER_SLOT_BITS-1:0]                 host_slot,
    input  wire [`NF_USER_DROP_BITS-1:0]                 host_reason,
    output wire [47:0]                                   host_value,
    output wire                                          host_done,
    output reg  [31:0]                                   host_reasons,
    output wire                                          starved
);
    localparam REGION = REGIONS > 1 ? $clog2(REGIONS) : 1, SLOT = $clog2(CHAINS), REASON = `NF_USER_DROP_BITS;

    wire [`NF_SHELL_DROPPED_BITS-1:0] next;
    wire next_valid;
    reg [`NF_SHELL_DROPPED_BITS-1:0] record;
    reg [(32<<REGION)-1:0] reasons;  // spares the host reading counters that are all zero
    reg counts;

    wire [REGION-1:0] region = record[`NF_SHELL_DROPPED_REGION_LOW +: REGION];
    wire [REASON-1:0] reason = record[`NF_SHELL_DROPPED_REASON];
    wire unused = &{record, host_region, host_slot};

    assign free_tag = record[`NF_SHELL_DROPPED_TAG];

    nf_gather #(.BITS(`NF_SHELL_DROPPED_BITS), .INPUTS(REGIONS + 1)) gather (
        .clk(clk), .rst(rst), .s_data(s_data), .s_valid(s_valid), .s_ready(s_ready),
        .m_data(next), .m_valid(next_valid), .m_ready(!sent)
    );

    nf_counters #(.ADDRESS_BITS(REGION + SLOT + REASON)) counters (
        .clk(clk), .rst(rst), .wiping(wiping), .wipe_address(wipe_address),
        .add(counts), .add_address({region, record[`NF_SHELL_DROPPED_SLOT_LOW +: SLOT], reason}), .amounts(1'b1),
        .host_read(host_read), .host_clear(host_clear),
        .host_address({host_region[REGION-1:0], host_slot[SLOT-1:0], host_reason}), .value(host_value),
        .host_done(host_done), .starved(starved)
    );

    always @(posedge clk) begin
        record <= next;
        if (sent) record[`NF_SHELL_DROPPED_TAG] <= sent_tag;
        {free, counts} <= {sent || next_valid, !sent && next_valid};
        if (counts) reasons <= reasons | 1 << {region, reason};
        host_reasons <= reasons[host_region[REGION-1:0]*32 +: 32];
        if (rst) {free, counts, reasons} <= 0;
    end
endmodule

`default_nettype wire
