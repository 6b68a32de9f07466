// Knows which packets are inside a core. Once the region is isolated, it names them one by one, so that they can be
// counted as dropped and their tags used again.
`default_nettype none
`include "nf_defs.vh"

module nf_salvage (
    input  wire                           clk,
    input  wire                           rst,
    input  wire                           wiping,
    input  wire [15:0]                    wipe_address,
    input  wire                           enters,
    input  wire [`NF_USER_SHELL_BITS-1:0] entering_tag,
    input  wire                           leaves,       // from the core, or from here
    input  wire [`NF_USER_SHELL_BITS-1:0] leaving_tag,
    input  wire                           search,
    output reg  [`NF_USER_SHELL_BITS-1:0] lost_tag,
    output reg                            lost_valid
);
    localparam TAG = `NF_USER_SHELL_BITS;

    // A true dual-port RAM: one port sets, and the other clears or reads.
    (* no_rw_check *) reg present [0:(1<<TAG)-1];
    reg [TAG-1:0] address;
    reg clearing, fetched, is_present;
    reg [3:0] looking;  // follows a read of lost_tag's bit

    wire unused = &wipe_address;

    always @(posedge clk) if (enters) present[entering_tag] <= 1'b1;

    always @(posedge clk) begin
        if (clearing) present[address] <= 1'b0;
        else fetched <= present[address];
    end

    always @(posedge clk) begin
        clearing <= wiping || leaves;
        address <= wiping ? wipe_address[TAG-1:0] : leaves ? leaving_tag : lost_tag;
        is_present <= fetched;

        looking <= {looking[2:0], looking == 0 && !lost_valid};
        if (looking[3]) begin
            if (is_present) lost_valid <= 1'b1;
            else lost_tag <= lost_tag + 1'b1;
        end
        if (rst || wiping || leaves || !search) {looking, lost_valid} <= 0;
        if (rst) lost_tag <= 0;
    end
endmodule

`default_nettype wire
