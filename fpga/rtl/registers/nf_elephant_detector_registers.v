// Generated from fpga/registers/elephant_detector.yaml by `make reference`.
`default_nettype none

module nf_elephant_detector_registers #(parameter WIDTH = 0, parameter DEPTH = 0, parameter CHAINS = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output wire [7:0] limits_slot,
    output wire [49:0] limits_threshold,
    output wire [31:0] limits_timeout,
    output wire [15:0] limits_tenancy,
    output reg  limits_start,
    input  wire limits_done,
    output wire [15:0] flows_addr,
    output wire [31:0] flows_wdata,
    output reg  flows_write,
    output reg  flows_read,
    input  wire [31:0] flows_rdata,
    input  wire flows_done,
    output wire [7:0] totals_index,
    output reg  totals_write,
    output wire [143:0] totals_wdata,
    output reg  totals_read,
    input  wire [143:0] totals_rdata,
    input  wire totals_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [159:0] buffer = 0;
    reg [2:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_depth;
    reg at_chains;
    reg at_limits;
    reg at_flows;
    reg at_totals;

    wire unused = &{address, waiting, is_read};
    assign {limits_tenancy, limits_timeout, limits_threshold, limits_slot} = buffer[105:0];
    assign flows_addr = address & 16'd63;
    assign flows_wdata = data;
    assign totals_index = address[10:3];
    assign totals_wdata = buffer[143:0];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_depth <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_limits <= reg_addr[15:2] == 14'd1;
            at_flows <= reg_addr[15:6] == 10'd1;
            at_totals <= reg_addr[15:11] == 5'd1;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[2:0] & (({3{at_limits}} & 3'd3) | ({3{at_totals}} & 3'd7));
        readable <= at_identity || at_width || at_depth || at_chains || at_flows || at_totals;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 5 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'hf8b8454d;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_depth) buffer[31:0] <= DEPTH;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        limits_start <= 1'b0;
        if (writing && at_limits && word == 3) {limits_start, waiting, answering} <= 3'b110;
        if (waiting && at_limits && limits_done) {waiting, answering} <= 2'b01;

        flows_write <= 1'b0;
        if (writing && at_flows) {flows_write, waiting, answering} <= 3'b110;
        flows_read <= 1'b0;
        if (reading && at_flows) {flows_read, waiting, answering} <= 3'b110;
        if (waiting && at_flows && flows_done) {waiting, answering} <= 2'b01;
        if (waiting && at_flows && is_read) buffer[31:0] <= flows_rdata;

        totals_write <= 1'b0;
        if (writing && at_totals && word == 4) {totals_write, waiting, answering} <= 3'b110;
        totals_read <= 1'b0;
        if (reading && at_totals && word == 0) {totals_read, waiting, answering} <= 3'b110;
        if (waiting && at_totals && totals_done) {waiting, answering} <= 2'b01;
        if (waiting && at_totals && is_read) buffer[159:0] <= {16'd0, totals_rdata};

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            limits_start <= 1'b0;
            flows_write <= 1'b0;
            flows_read <= 1'b0;
            totals_write <= 1'b0;
            totals_read <= 1'b0;
            reg_rdata <= 32'd0;
        end
    end
endmodule

`default_nettype wire
