// Generated from fpga/registers/syn_flood_detector.yaml by `make reference`.
`default_nettype none

module nf_syn_flood_detector_registers #(parameter WIDTH = 0, parameter DEPTH = 0, parameter CHAINS = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [3:0] parts,
    output wire [14:0] limits_half_open,
    output wire [14:0] limits_ceiling,
    output wire [14:0] limits_retry_ceiling,
    output wire [31:0] limits_window,
    output wire [15:0] limits_tenancy,
    output wire [7:0] limits_slot,
    output reg  limits_start,
    input  wire limits_done,
    output wire [7:0] stamps_index,
    output reg  stamps_read,
    input  wire [31:0] stamps_rdata,
    input  wire stamps_done,
    output wire [7:0] totals_index,
    output reg  totals_write,
    output wire [191:0] totals_wdata,
    output reg  totals_read,
    input  wire [191:0] totals_rdata,
    input  wire totals_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [191:0] buffer = 0;
    reg [2:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_depth;
    reg at_chains;
    reg at_parts, parts_commit;
    reg at_limits;
    reg at_stamps;
    reg at_totals;

    wire unused = &{address, waiting, is_read};
    assign {limits_slot, limits_tenancy, limits_window, limits_retry_ceiling, limits_ceiling, limits_half_open} = buffer[100:0];
    assign stamps_index = address[7:0];
    assign totals_index = address[10:3];
    assign totals_wdata = buffer[191:0];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_depth <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_parts <= reg_addr[15:0] == 16'd4;
            at_limits <= reg_addr[15:2] == 14'd2;
            at_stamps <= reg_addr[15:8] == 8'd1;
            at_totals <= reg_addr[15:11] == 5'd1;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[2:0] & (({3{at_limits}} & 3'd3) | ({3{at_totals}} & 3'd7));
        readable <= at_identity || at_width || at_depth || at_chains || at_parts || at_stamps || at_totals;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 6 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h91f0cf18;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_depth) buffer[31:0] <= DEPTH;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        if (reading && at_parts) buffer[31:0] <= {28'd0, parts};
        parts_commit <= writing && at_parts;
        if (parts_commit) parts <= buffer[3:0];

        limits_start <= 1'b0;
        if (writing && at_limits && word == 3) {limits_start, waiting, answering} <= 3'b110;
        if (waiting && at_limits && limits_done) {waiting, answering} <= 2'b01;

        stamps_read <= 1'b0;
        if (reading && at_stamps) {stamps_read, waiting, answering} <= 3'b110;
        if (waiting && at_stamps && stamps_done) {waiting, answering} <= 2'b01;
        if (waiting && at_stamps && is_read) buffer[31:0] <= stamps_rdata;

        totals_write <= 1'b0;
        if (writing && at_totals && word == 5) {totals_write, waiting, answering} <= 3'b110;
        totals_read <= 1'b0;
        if (reading && at_totals && word == 0) {totals_read, waiting, answering} <= 3'b110;
        if (waiting && at_totals && totals_done) {waiting, answering} <= 2'b01;
        if (waiting && at_totals && is_read) buffer[191:0] <= totals_rdata;

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            parts_commit <= 1'b0;
            limits_start <= 1'b0;
            stamps_read <= 1'b0;
            totals_write <= 1'b0;
            totals_read <= 1'b0;
            reg_rdata <= 32'd0;
            parts <= 4'd0;
        end
    end
endmodule

`default_nettype wire
