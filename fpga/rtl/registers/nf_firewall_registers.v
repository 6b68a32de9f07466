// Generated from fpga/registers/firewall.yaml by `make reference`.
`default_nettype none

module nf_firewall_registers #(parameter WIDTH = 0, parameter DEPTH = 0, parameter CHAINS = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    input  wire settling,
    output wire [7:0] lists_slot,
    output wire [10:0] lists_forward_first,
    output wire [7:0] lists_forward_more,
    output wire [10:0] lists_reverse_first,
    output wire [7:0] lists_reverse_more,
    output reg  lists_start,
    input  wire lists_done,
    output wire [15:0] tcp_addr,
    output wire [31:0] tcp_wdata,
    output reg  tcp_write,
    output reg  tcp_read,
    input  wire [31:0] tcp_rdata,
    input  wire tcp_done,
    output wire [2:0] load_index,
    output reg  load_write,
    output wire [160:0] load_wdata,
    input  wire load_done,
    output wire [15:0] flows_addr,
    output wire [31:0] flows_wdata,
    output reg  flows_write,
    output reg  flows_read,
    input  wire [31:0] flows_rdata,
    input  wire flows_done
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
    reg at_settling;
    reg at_lists;
    reg at_tcp;
    reg at_load;
    reg at_flows;

    wire unused = &{address, waiting, is_read};
    assign {lists_reverse_more, lists_reverse_first, lists_forward_more, lists_forward_first, lists_slot} = buffer[45:0];
    assign tcp_addr = address & 16'd31;
    assign tcp_wdata = data;
    assign load_index = address[5:3];
    assign load_wdata = buffer[160:0];
    assign flows_addr = address & 16'd63;
    assign flows_wdata = data;

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_depth <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_settling <= reg_addr[15:0] == 16'd4;
            at_lists <= reg_addr[15:1] == 15'd3;
            at_tcp <= reg_addr[15:5] == 11'd1;
            at_load <= reg_addr[15:6] == 10'd1;
            at_flows <= reg_addr[15:6] == 10'd2;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[2:0] & (({3{at_lists}} & 3'd1) | ({3{at_load}} & 3'd7));
        readable <= at_identity || at_width || at_depth || at_chains || at_settling || at_tcp || at_flows;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 6 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'he9c725ff;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_depth) buffer[31:0] <= DEPTH;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        if (reading && at_settling) buffer[31:0] <= {31'd0, settling};

        lists_start <= 1'b0;
        if (writing && at_lists && word == 1) {lists_start, waiting, answering} <= 3'b110;
        if (waiting && at_lists && lists_done) {waiting, answering} <= 2'b01;

        tcp_write <= 1'b0;
        if (writing && at_tcp) {tcp_write, waiting, answering} <= 3'b110;
        tcp_read <= 1'b0;
        if (reading && at_tcp) {tcp_read, waiting, answering} <= 3'b110;
        if (waiting && at_tcp && tcp_done) {waiting, answering} <= 2'b01;
        if (waiting && at_tcp && is_read) buffer[31:0] <= tcp_rdata;

        load_write <= 1'b0;
        if (writing && at_load && word == 5) {load_write, waiting, answering} <= 3'b110;
        if (waiting && at_load && load_done) {waiting, answering} <= 2'b01;

        flows_write <= 1'b0;
        if (writing && at_flows) {flows_write, waiting, answering} <= 3'b110;
        flows_read <= 1'b0;
        if (reading && at_flows) {flows_read, waiting, answering} <= 3'b110;
        if (waiting && at_flows && flows_done) {waiting, answering} <= 2'b01;
        if (waiting && at_flows && is_read) buffer[31:0] <= flows_rdata;

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            lists_start <= 1'b0;
            tcp_write <= 1'b0;
            tcp_read <= 1'b0;
            load_write <= 1'b0;
            flows_write <= 1'b0;
            flows_read <= 1'b0;
            reg_rdata <= 32'd0;
        end
    end
endmodule

`default_nettype wire
