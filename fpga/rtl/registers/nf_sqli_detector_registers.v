// Generated from fpga/registers/sqli_detector.yaml by `make reference`.
`default_nettype none

module nf_sqli_detector_registers #(parameter WIDTH = 0, parameter DEPTH = 0, parameter CHAINS = 0, parameter TILES = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [5:0] target_tile,
    output reg  [2:0] target_bank,
    input  wire [7:0] in_use,
    output wire [7:0] slots_index,
    output reg  slots_write,
    output wire [12:0] slots_wdata,
    input  wire slots_done,
    output wire [7:0] rows_index,
    output reg  rows_write,
    output wire [31:0] rows_wdata,
    input  wire rows_done,
    output wire [7:0] heard_index,
    output reg  heard_write,
    output wire [3:0] heard_wdata,
    input  wire heard_done,
    output wire [8:0] symbols_index,
    output reg  symbols_write,
    output wire [7:0] symbols_wdata,
    input  wire symbols_done,
    output wire [7:0] tallies_index,
    output reg  tallies_read,
    input  wire [51:0] tallies_rdata,
    input  wire tallies_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [63:0] buffer = 0;
    reg [0:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_depth;
    reg at_chains;
    reg at_tiles;
    reg at_target, target_commit;
    reg at_in_use;
    reg at_slots;
    reg at_rows;
    reg at_heard;
    reg at_symbols;
    reg at_tallies;

    wire unused = &{address, waiting, is_read};
    assign slots_index = address[7:0];
    assign slots_wdata = buffer[12:0];
    assign rows_index = address[7:0];
    assign rows_wdata = buffer[31:0];
    assign heard_index = address[7:0];
    assign heard_wdata = buffer[3:0];
    assign symbols_index = address[8:0];
    assign symbols_wdata = buffer[7:0];
    assign tallies_index = address[8:1];

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_depth <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_tiles <= reg_addr[15:0] == 16'd4;
            at_target <= reg_addr[15:0] == 16'd5;
            at_in_use <= reg_addr[15:0] == 16'd6;
            at_slots <= reg_addr[15:8] == 8'd1;
            at_rows <= reg_addr[15:8] == 8'd2;
            at_heard <= reg_addr[15:8] == 8'd3;
            at_symbols <= reg_addr[15:9] == 7'd2;
            at_tallies <= reg_addr[15:9] == 7'd3;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[0:0] & (({1{at_tallies}} & 1'd1));
        readable <= at_identity || at_width || at_depth || at_chains || at_tiles || at_target || at_in_use || at_tallies;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h3a6fa85b;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_depth) buffer[31:0] <= DEPTH;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        if (reading && at_tiles) buffer[31:0] <= TILES;

        if (reading && at_target) buffer[31:0] <= {23'd0, {target_bank, target_tile}};
        target_commit <= writing && at_target;
        if (target_commit) {target_bank, target_tile} <= buffer[8:0];

        if (reading && at_in_use) buffer[31:0] <= {24'd0, in_use};

        slots_write <= 1'b0;
        if (writing && at_slots) {slots_write, waiting, answering} <= 3'b110;
        if (waiting && at_slots && slots_done) {waiting, answering} <= 2'b01;

        rows_write <= 1'b0;
        if (writing && at_rows) {rows_write, waiting, answering} <= 3'b110;
        if (waiting && at_rows && rows_done) {waiting, answering} <= 2'b01;

        heard_write <= 1'b0;
        if (writing && at_heard) {heard_write, waiting, answering} <= 3'b110;
        if (waiting && at_heard && heard_done) {waiting, answering} <= 2'b01;

        symbols_write <= 1'b0;
        if (writing && at_symbols) {symbols_write, waiting, answering} <= 3'b110;
        if (waiting && at_symbols && symbols_done) {waiting, answering} <= 2'b01;

        tallies_read <= 1'b0;
        if (reading && at_tallies && word == 0) {tallies_read, waiting, answering} <= 3'b110;
        if (waiting && at_tallies && tallies_done) {waiting, answering} <= 2'b01;
        if (waiting && at_tallies && is_read) buffer[63:0] <= {12'd0, tallies_rdata};

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            target_commit <= 1'b0;
            slots_write <= 1'b0;
            rows_write <= 1'b0;
            heard_write <= 1'b0;
            symbols_write <= 1'b0;
            tallies_read <= 1'b0;
            reg_rdata <= 32'd0;
            {target_bank, target_tile} <= 9'd0;
        end
    end
endmodule

`default_nettype wire
